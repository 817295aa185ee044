// The transcript tab: paging, following, and keeping the reader's place.

/** @import { Row } from "./types.js" */
import { causeOf, hasCode } from "./api.js";
import { button, fill, h, setText } from "./dom.js";
import { EntryList } from "./entries.js";
import { History } from "./history.js";
import { store } from "./store.js";
import { explainGap, explainReason, sentence } from "./words.js";

const NEAR_END_PX = 48;
const RETRY_MS = 3000;
/** A transcript far ahead of the page is left to the "newer" button. */
const CATCH_UP_PAGES = 10;

export class TranscriptView {
  #abort = new AbortController();
  #list = new EntryList();
  #start = h("p", "edge", "Loading…");
  #older = button("Load older entries", () => this.#run(() => this.#history.loadOlder(), "place"));
  #newer = button("Load newer entries", () => this.#run(() => this.#history.loadNewer(), "place"));
  #latest = button("Jump to latest ↓", () => this.#jumpToLatest());
  #gaps = h("div");
  #notice = h("p", "gap");
  #queue = Promise.resolve();
  #isLoaded = false;
  #isBusy = false;
  #isFollowing;
  /** @type {?string | undefined} The revision that was last read, or undefined if a read is owed. */
  #revision;
  #problem = "";
  #news = "";
  #retry = 0;
  #row;
  #scroller;
  #history;
  #cursor;

  /**
   * @param {HTMLElement} scroller
   * @param {Row} row
   * @param {string} cursor A search match to open at, or empty.
   */
  constructor(scroller, row, cursor) {
    this.#scroller = scroller;
    this.#row = row;
    this.#cursor = cursor;
    this.#isFollowing = !cursor;
    this.#history = new History(row.id, this.#abort.signal);
    this.#notice.role = "status";
    const foot = h("div", "foot", this.#latest, this.#gaps, this.#notice);
    const content = h("div", "transcript", this.#start, this.#older, this.#list.element, this.#newer, foot);
    scroller.replaceChildren(content);
    const { signal } = this.#abort;
    scroller.addEventListener("scroll", () => this.#noteScroll(), { signal });
    // The header above grows when the agent starts to wait.
    const resizes = new ResizeObserver(() => this.#stick());
    resizes.observe(scroller);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  close() {
    this.#abort.abort();
    clearTimeout(this.#retry);
  }

  /** @param {Row} row */
  update(row) {
    this.#row = row;
    const canRead = store.link === "live" && row.views.transcript.available && !this.#isBusy && !this.#retry;
    if (canRead && row.transcript_revision !== this.#revision) {
      this.#revision = row.transcript_revision;
      this.#run(() => this.#refresh(), "end");
    }
    this.#drawEdges();
  }

  async #refresh() {
    if (this.#isLoaded) {
      if (this.#history.hasNewer) return;
      let pages = 0;
      do await this.#history.loadNewer();
      while (this.#history.hasNewer && ++pages < CATCH_UP_PAGES);
      return;
    }
    if (this.#cursor) return this.#history.loadAround(this.#cursor);
    return this.#history.loadLatest();
  }

  #jumpToLatest() {
    this.#scroller.focus({ preventScroll: true });
    this.#run(async () => {
      if (this.#history.hasNewer) await this.#history.loadLatest();
      this.#isFollowing = true;
    }, "end");
  }

  /**
   * Loads run one at a time, since each starts from the cursors that the last one left.
   * @param {() => Promise<string | void>} load May return the id of an entry to show.
   * @param {"place" | "end"} keep What stays in view if the reader is at the end.
   */
  #run(load, keep) {
    this.#isBusy = true;
    this.#queue = this.#queue.then(async () => {
      try {
        const match = await load().catch((error) => this.#reloadIfExpired(error));
        if (this.#abort.signal.aborted) return;
        this.#isLoaded = true;
        this.#problem = "";
        this.#draw(keep, match);
      } catch (error) {
        if (this.#abort.signal.aborted) return;
        this.#problem = `Could not load entries: ${causeOf(error)}`;
        this.#revision = undefined;
        this.#retry ||= setTimeout(() => {
          this.#retry = 0;
          this.update(this.#row);
        }, RETRY_MS);
      }
      this.#isBusy = false;
      this.update(this.#row);
    });
  }

  /** @param {unknown} error */
  async #reloadIfExpired(error) {
    if (!hasCode(error, "cursor_expired")) throw error;
    await this.#history.loadLatest();
    this.#news = "The agent rewound or rewrote this history, so it was loaded again";
    this.#isFollowing = true;
    // The notice takes room and goes out of date, so the reader's next touch clears it.
    const clear = () => (this.#news = "");
    this.#scroller.addEventListener("click", clear, { once: true, signal: this.#abort.signal });
  }

  /**
   * @param {"place" | "end"} keep
   * @param {string | void} match
   */
  #draw(keep, match) {
    // A result at the top may be about to fold into its call, so it cannot mark the place.
    const anchor = this.#list.element.querySelector(":scope > div") ?? this.#list.element.lastElementChild;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    const hadFocus = document.activeElement === this.#older || document.activeElement === this.#newer;
    if (keep === "place") this.#isFollowing = false;
    this.#list.draw(this.#history.entries.values());
    fill(this.#gaps, ...this.#history.gaps().map((gap) => h("p", "gap", explainGap(gap))));
    this.#drawEdges();
    if (anchor?.isConnected) this.#scroller.scrollTop += anchor.getBoundingClientRect().top - top;
    if (hadFocus && !this.#scroller.querySelector("button:focus:not([hidden])")) this.#scroller.focus();
    const found = match && this.#list.elementOf(match);
    if (found) {
      found.classList.add("match");
      if (found instanceof HTMLDetailsElement) found.open = true;
      found.scrollIntoView({ block: "center" });
    }
    this.#stick();
    this.#noteScroll();
  }

  #drawEdges() {
    const { before, hasNewer, entries } = this.#history;
    const { available, reason } = this.#row.views.transcript;
    let start = entries.size > 0 ? "Start of the transcript" : "Nothing has been said yet.";
    if (before) start = "Older entries are not shown.";
    if (!this.#isLoaded) start = available ? "Loading…" : sentence(`no transcript: ${explainReason(reason)}`);
    let notice = this.#problem || (hasNewer ? "Newer entries are not shown" : this.#news);
    if (this.#isLoaded && !available) notice = `Not following: ${explainReason(reason)}`;
    if (store.link !== "live") notice = "Not following: there may be newer entries";
    setText(this.#start, start);
    const shown = this.#notice.textContent;
    setText(this.#notice, notice && sentence(notice));
    this.#older.hidden = !before;
    this.#newer.hidden = !hasNewer;
    this.#latest.hidden = !this.#isLoaded || (this.#isFollowing && !hasNewer);
    if (shown !== this.#notice.textContent) this.#stick();
  }

  #stick() {
    if (this.#isFollowing) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  #noteScroll() {
    if (!this.#isLoaded) return;
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    this.#isFollowing = scrollHeight - scrollTop - clientHeight < NEAR_END_PX && !this.#history.hasNewer;
    this.#latest.hidden = this.#isFollowing;
  }
}
