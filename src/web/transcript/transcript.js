// The transcript tab: paging, following, and where the reader is taken when entries come.

/** @import { Route } from "../core/route.js" */
/** @import { Row } from "../types.js" */
import { causeOf, hasCode } from "../core/api.js";
import { leaveBookmark, takeBookmark } from "./bookmark.js";
import { button, fill, h, setText } from "../ui/dom.js";
import { EntryList } from "./entries.js";
import { History } from "./history.js";
import { markPhrase } from "../ui/highlight.js";
import { Place } from "./scroll-position.js";
import { store } from "../core/store.js";
import { explainGap, explainReason, sentence } from "../ui/labels.js";

const RETRY_MS = 3000;
/** What is further than this from the loaded stretch is left to the buttons. */
const CATCH_UP_PAGES = 10;

export class TranscriptView {
  #list = new EntryList();
  #start = h("p", "edge");
  #older = button("", () => this.#turnPage(this.#older, () => this.#history.loadOlder()));
  #newer = button("", () => this.#turnPage(this.#newer, () => this.#history.loadNewer()));
  #latest = button("", () => {
    this.#scroller.focus({ preventScroll: true });
    this.toEnd();
  });
  #gaps = h("div");
  #notice = h("p", "gap");
  /** @type {?AbortController} Null while another view is shown. */
  #showing = null;
  #queue = Promise.resolve();
  /** @type {?HTMLElement} The button whose page is on its way. */
  #pressed = null;
  /** @type {?() => void} A drawing that is owed, since its entries came while another view was shown. */
  #owed = null;
  #isLoaded = false;
  #isBusy = false;
  #hasUnseen = false;
  /** @type {?string | undefined} The revision that was last read, or undefined if a read is owed. */
  #revision;
  #problem = "";
  #news = "";
  #retry = 0;
  #row;
  #route;
  #scroller;
  #history;
  #place;

  /**
   * @param {HTMLElement} scroller
   * @param {Row} row
   * @param {Route} route It may name a search match to open at.
   */
  constructor(scroller, row, route) {
    this.#scroller = scroller;
    this.#row = row;
    this.#route = route;
    this.#history = new History(row.id);
    this.#place = new Place(scroller, this.#list.element);
    this.#notice.role = "status";
    const foot = h("div", "foot", this.#latest, this.#gaps, this.#notice);
    const entries = this.#list.element;
    scroller.replaceChildren(h("div", "transcript", this.#start, this.#older, entries, this.#newer, foot));
    entries.addEventListener("click", (event) => this.#noteClick(event));
  }

  show() {
    this.#showing = new AbortController();
    const { signal } = this.#showing;
    this.#place.hold(signal, () => this.#drawLatest());
    document.addEventListener("visibilitychange", () => this.#leaveBookmark(), { signal });
    this.#owed?.();
    this.#owed = null;
  }

  close() {
    this.#showing?.abort();
    this.#showing = null;
  }

  /** @param {Row} row */
  update(row) {
    this.#row = row;
    if (!this.#showing) return;
    const canRead = store.link === "live" && row.views.transcript.available && !this.#isBusy && !this.#retry;
    if (canRead && row.transcript_revision !== this.#revision) {
      this.#revision = row.transcript_revision;
      this.#run(() => (this.#isLoaded ? this.#catchUp() : this.#open()));
    }
    this.#drawEdges();
    this.#drawLatest();
  }

  /** Returns what takes the reader to where the view opens. */
  async #open() {
    const bookmark = takeBookmark(this.#row.id);
    if (this.#route.at) {
      const match = await this.#history.loadAround(this.#route.at);
      return () => this.#showMatch(match);
    }
    await this.#history.loadLatest();
    if (!bookmark) return undefined;
    for (let pages = 0; pages < CATCH_UP_PAGES && !this.#history.entries.has(bookmark); pages++) {
      await this.#history.loadOlder();
    }
    return () => {
      const element = this.#list.elementOf(bookmark);
      if (element) this.#place.goTo(element, "start");
    };
  }

  async #catchUp() {
    if (this.#history.hasNewer) return;
    let pages = 0;
    do await this.#history.loadNewer();
    while (this.#history.hasNewer && ++pages < CATCH_UP_PAGES);
  }

  #leaveBookmark() {
    const entry = this.#place.isFollowing ? undefined : this.#place.entry;
    leaveBookmark(this.#row.id, entry instanceof HTMLElement ? entry.dataset.id : undefined);
  }

  /** @param {string | undefined} id */
  #showMatch(id) {
    const found = this.#list.elementOf(id ?? "");
    if (!found) return;
    found.classList.add("match");
    if (found instanceof HTMLDetailsElement) found.open = true;
    // Its first child only names the speaker, or sums up the call.
    const mark = markPhrase(found.children[1] ?? found, this.#route.q.trim());
    this.#place.goTo(mark ?? found, mark ? "center" : "start");
  }

  /** @param {Event} event */
  #noteClick(event) {
    const { target } = event;
    // The notice takes room and goes out of date.
    this.#news = "";
    const fold = target instanceof Element && target.closest("summary")?.parentElement;
    if (!(fold instanceof HTMLDetailsElement)) return;
    event.preventDefault();
    fold.open = !fold.open;
    // Whoever unfolds a call wants to read it, and whoever folds it at the end is done.
    if (!fold.open && this.#place.isAtEnd) this.#place.follow();
    else this.#place.goTo(fold, "nearest");
  }

  /**
   * @param {HTMLElement} pressed
   * @param {() => Promise<void>} load
   */
  #turnPage(pressed, load) {
    if (this.#pressed) return;
    this.#pressed = pressed;
    this.#place.stay();
    this.#run(() => load().finally(() => (this.#pressed = null)));
    this.#drawEdges();
  }

  toEnd() {
    if (!this.#history.hasNewer) return this.#place.follow();
    this.#run(async () => {
      await this.#history.loadLatest();
      return () => this.#place.follow();
    });
  }

  /**
   * Loads run one at a time, since each starts from the cursors that the last one left.
   * @param {() => Promise<(() => void) | void>} load May return what moves the reader once the entries are drawn.
   */
  #run(load) {
    this.#isBusy = true;
    this.#queue = this.#queue.then(async () => {
      try {
        const move = await load().catch((error) => this.#reloadIfExpired(error));
        this.#isLoaded = true;
        this.#problem = "";
        if (this.#showing) this.#draw(move);
        else this.#owed = () => this.#draw(move);
      } catch (error) {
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
    return () => this.#place.follow();
  }

  /** @param {(() => void) | void} move */
  #draw(move) {
    const entries = this.#list.element;
    const lastMessage = () => [...entries.querySelectorAll(":scope > .message")].at(-1);
    const before = { entry: entries.lastElementChild, message: lastMessage() };
    const hadFocus = document.activeElement === this.#older || document.activeElement === this.#newer;
    this.#place.keep(() => {
      // The end of a stretch is not the end of the conversation.
      if (!this.#newer.hidden && before.entry) this.#place.stay();
      this.#list.draw(this.#history.entries.values());
      fill(this.#gaps, ...this.#history.gaps().map((gap) => h("p", "gap", explainGap(gap))));
      this.#drawEdges();
    });
    if (hadFocus && !this.#scroller.querySelector("button:focus:not([hidden])")) {
      this.#scroller.focus({ preventScroll: true });
    }
    this.#hasUnseen ||= Boolean(before.entry?.isConnected) && before.entry !== entries.lastElementChild;
    const message = lastMessage();
    if (move) move();
    else if (message && message !== before.message && this.#place.isFollowing) this.#showStartIfLong(message);
  }

  /**
   * An answer that does not fit is read from its start.
   * @param {Element} message
   */
  #showStartIfLong(message) {
    if (message.matches(".user") || message.clientHeight <= this.#scroller.clientHeight) {
      return;
    }
    this.#place.goTo(message, "start");
    this.#hasUnseen = false;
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
    setText(this.#notice, notice && sentence(notice));
    this.#drawPager(this.#older, "Load older entries", Boolean(before));
    this.#drawPager(this.#newer, "Load newer entries", hasNewer);
  }

  /**
   * @param {HTMLElement} pager
   * @param {string} label
   * @param {boolean} hasMore
   */
  #drawPager(pager, label, hasMore) {
    const isLoading = pager === this.#pressed;
    pager.hidden = !hasMore;
    // Not `disabled`, which would lose the focus.
    pager.ariaDisabled = String(isLoading);
    setText(pager, isLoading ? "Loading…" : label);
  }

  #drawLatest() {
    const isAtEnd = (this.#place.isFollowing || this.#place.isAtEnd) && !this.#history.hasNewer;
    this.#hasUnseen &&= !isAtEnd;
    this.#latest.hidden = !this.#isLoaded || isAtEnd;
    this.#latest.classList.toggle("primary", this.#hasUnseen);
    setText(this.#latest, this.#hasUnseen ? "New entries ↓" : "Jump to latest ↓");
  }
}
