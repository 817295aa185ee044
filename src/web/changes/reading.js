// Fetches one scope of a conversation's changes. What has been shown stays as it is until the reader asks for more.

import { ApiError, describeError, get, request, TIMEOUT_MS } from "../core/api.js";
import { notifyChange } from "../core/store.js";
import { parseDiff } from "./parse-diff.js";

/** @typedef {"diff" | "old" | "new"} PartKind The last two are the sides of an image. */
/**
 * @typedef {object} Part
 * @property {string} version
 * @property {string} [problem]
 * @property {import("./parse-diff.js").DiffLine[]} [lines]
 * @property {Changes["gaps"]} [gaps]
 * @property {Blob} [image]
 */

const MIN_CHECK_MS = 5000;
/** In a large repository the checks are spaced out, so that git runs for only this share of the time. */
const MAX_BUSY_SHARE = 0.1;

export class Reading {
  /** @type {?Changes} This is the list on the screen. */
  shown = null;
  /** @type {?Changes} */
  latest = null;
  /** @type {?{ message: string, reason: string }} This says why the last request for the list failed. */
  problem = null;
  /** The next list is to be shown. */
  isRefreshing = false;
  /** @type {Map<string, Map<PartKind, Part>>} The keys are paths. */
  #parts = new Map();
  /** @type {?{ file: ChangedFile, kind: PartKind }} */
  #wanted = null;
  #nextCheckAt = 0;
  #isFetching = false;

  /** @param {Changes["scope"]} scope */
  constructor(scope) {
    this.scope = scope;
  }

  /** A diff is fetched later than its list, and so may be outdated even when the list is not. */
  get isOutdated() {
    const differs = (/** @type {ChangedFile} */ file) => (this.peek(file, "diff") ?? file).version !== file.version;
    return this.shown?.revision !== this.latest?.revision || Boolean(this.latest?.files.some(differs));
  }

  checkSoon() {
    this.#nextCheckAt = 0;
  }

  refresh() {
    this.isRefreshing = true;
    this.checkSoon();
    notifyChange();
  }

  /** @type {(file: ChangedFile, kind: PartKind) => Part | undefined} */
  peek(file, kind) {
    return this.#parts.get(file.path)?.get(kind);
  }

  /** @type {(file: ChangedFile, kind: PartKind) => Part | undefined} The first missing part is fetched next. */
  need(file, kind) {
    const part = this.peek(file, kind);
    if (!part) this.#wanted ??= { file, kind };
    return part;
  }

  /** @type {(file: ChangedFile, kind: PartKind) => void} */
  retry(file, kind) {
    this.#parts.get(file.path)?.delete(kind);
    notifyChange();
  }

  /** @param {string} rowId Makes one request if any is due. The render that follows it asks for the next. */
  async fetchNext(rowId) {
    const wanted = this.#wanted;
    const isListDue = performance.now() >= this.#nextCheckAt;
    this.#wanted = null;
    if (this.#isFetching || !(isListDue || wanted)) return;
    this.#isFetching = true;
    const address = `conversations/${encodeURIComponent(rowId)}/changes`;
    if (wanted && !this.isRefreshing) await this.#fetchPart(address, wanted.file, wanted.kind);
    else await this.#fetchList(address);
    this.#isFetching = false;
    notifyChange();
  }

  /** @param {string} address */
  async #fetchList(address) {
    const start = performance.now();
    const wasAskedFor = this.isRefreshing;
    this.#nextCheckAt = Infinity;
    try {
      /** @type {Changes} */
      const changes = await get(address, { scope: this.scope });
      this.latest = changes;
      this.problem = null;
      // An empty list has no text that the reader could be in the middle of.
      if (wasAskedFor || !this.shown?.files.length) this.#show(changes);
    } catch (error) {
      this.problem = { message: describeError(error), reason: error instanceof ApiError ? error.details.reason : "" };
    }
    if (wasAskedFor) this.isRefreshing = false;
    const pause = Math.max(MIN_CHECK_MS, (performance.now() - start) / MAX_BUSY_SHARE);
    // A check that was asked for meanwhile stays due.
    this.#nextCheckAt = Math.min(this.#nextCheckAt, performance.now() + pause);
  }

  /** @param {Changes} changes */
  #show(changes) {
    const versions = new Map(changes.files.map((file) => [file.path, file.version]));
    for (const [path, parts] of this.#parts) {
      if ([...parts.values()].some((part) => part.problem || part.version !== versions.get(path)))
        this.#parts.delete(path);
    }
    this.shown = changes;
  }

  /** @type {(address: string, file: ChangedFile, kind: PartKind) => Promise<void>} */
  async #fetchPart(address, { path, version }, kind) {
    const params = { path, scope: this.scope };
    /** @type {Part} */
    let part;
    try {
      if (kind === "diff") {
        /** @type {FileDiff} */
        const result = await get(`${address}/diff`, params);
        part = { version: result.version, lines: parseDiff(result.diff), gaps: result.gaps };
      } else {
        const response = await request(
          `${address}/image`,
          { ...params, side: kind },
          AbortSignal.timeout(3 * TIMEOUT_MS),
        );
        part = { version, image: await response.blob() };
      }
    } catch (error) {
      part = { version, problem: describeError(error) };
    }
    if (part.problem || part.version !== version) this.checkSoon();
    this.#parts.set(path, (this.#parts.get(path) ?? new Map()).set(kind, part));
  }
}
