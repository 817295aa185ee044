// Holds the loaded range of one transcript, which can grow at either end.

import { get } from "../core/api.js";

/** @param {Entry[]} entries */
const keyed = (entries) => entries.map((entry) => /** @type {const} */ ([entry.id, entry]));

export class TranscriptHistory {
  /** @type {Map<string, Entry>} The oldest comes first. A repeated id replaces the earlier entry in its place. */
  entries = new Map();
  /** @type {?string} */
  before = null;
  hasNewer = false;
  #after = "";
  /** @type {Map<string, number>} */
  #gaps = new Map();
  #id;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
  }

  /**
   * @param {Record<string, string>} params
   * @returns {Promise<TranscriptPage>}
   */
  #read(params) {
    return get(`conversations/${encodeURIComponent(this.#id)}/transcript`, { markdown: "true", ...params });
  }

  /** @param {TranscriptPage} page */
  #countGaps(page) {
    for (const { kind, count } of page.gaps) this.#gaps.set(kind, (this.#gaps.get(kind) ?? 0) + (count ?? 1));
  }

  /** @param {TranscriptPage} page */
  #append(page) {
    for (const entry of page.entries) this.entries.set(entry.id, entry);
    this.#after = page.after;
    this.hasNewer = page.gaps.some(({ kind }) => kind === "newer_entries");
    this.#countGaps(page);
  }

  /** @param {TranscriptPage} page */
  #replaceWith(page) {
    this.entries.clear();
    this.#gaps.clear();
    this.before = page.before;
    this.#append(page);
  }

  async loadLatest() {
    this.#replaceWith(await this.#read({}));
  }

  /**
   * Returns the id of the match, which both pages hold.
   * @param {string} cursor
   */
  async loadAround(cursor) {
    const older = await this.#read({ before: cursor, limit: "20" });
    const newer = await this.#read({ after: cursor });
    this.#replaceWith(older);
    this.#append(newer);
    return older.entries.at(-1)?.id;
  }

  async loadOlder() {
    if (!this.before) return;
    const page = await this.#read({ before: this.before });
    this.entries = new Map([...keyed(page.entries), ...this.entries]);
    this.before = page.before;
    this.#countGaps(page);
  }

  async loadNewer() {
    this.#append(await this.#read({ after: this.#after }));
  }

  /** Returns what is missing from the loaded range itself. */
  gaps() {
    // These are counted here, because pages can overlap.
    const clipped = [...this.entries.values()].filter((entry) => entry.clipped).length;
    return [...new Map([...this.#gaps, ["clipped", clipped]])]
      .filter(([kind, count]) => count > 0 && kind !== "older_entries" && kind !== "newer_entries")
      .map(([kind, count]) => ({ kind, count }));
  }
}
