// The stretch of one transcript that has been loaded, which can grow at either end.

/** @import { Entry, Gap, Page } from "../types.js" */
import { get } from "../core/api.js";

/** @param {Entry[]} entries */
const keyed = (entries) => entries.map((entry) => /** @type {const} */ ([entry.id, entry]));

export class History {
  /** @type {Map<string, Entry>} Oldest first. A repeated id replaces the earlier entry in its place. */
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
   * @returns {Promise<Page>}
   */
  #read(params) {
    return get(`conversations/${encodeURIComponent(this.#id)}/transcript`, { markdown: "true", ...params });
  }

  /** @param {Page} page */
  #noteGaps(page) {
    for (const { kind, count = 1 } of page.gaps) this.#gaps.set(kind, (this.#gaps.get(kind) ?? 0) + count);
  }

  /** @param {Page} page */
  #append(page) {
    for (const entry of page.entries) this.entries.set(entry.id, entry);
    this.#after = page.after;
    this.hasNewer = page.gaps.some(({ kind }) => kind === "newer_entries");
    this.#noteGaps(page);
  }

  /** @param {Page} page */
  #startWith(page) {
    this.entries.clear();
    this.#gaps.clear();
    this.before = page.before;
    this.#append(page);
  }

  async loadLatest() {
    this.#startWith(await this.#read({}));
  }

  /**
   * Returns the id of the match, which both pages hold.
   * @param {string} cursor
   */
  async loadAround(cursor) {
    const older = await this.#read({ before: cursor, limit: "20" });
    const newer = await this.#read({ after: cursor });
    this.#startWith(older);
    this.#append(newer);
    return older.entries.at(-1)?.id;
  }

  async loadOlder() {
    if (!this.before) return;
    const page = await this.#read({ before: this.before });
    this.entries = new Map([...keyed(page.entries), ...this.entries]);
    this.before = page.before;
    this.#noteGaps(page);
  }

  async loadNewer() {
    this.#append(await this.#read({ after: this.#after }));
  }

  /**
   * What is missing from the loaded stretch itself.
   * @returns {Gap[]}
   */
  gaps() {
    // Counted here, because pages can overlap.
    const clipped = [...this.entries.values()].filter((entry) => entry.clipped).length;
    return [...new Map([...this.#gaps, ["clipped", clipped]])]
      .filter(([kind, count]) => count > 0 && kind !== "older_entries" && kind !== "newer_entries")
      .map(([kind, count]) => ({ kind, count }));
  }
}
