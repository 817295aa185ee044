// The transcript tab loads pages, follows new entries, and decides where to scroll when they come.

import { describeError, hasCode } from "../core/api.js";
import { notifyChange } from "../core/store.js";
import { button, h, patchChildren, setText } from "../ui/dom.js";
import { highlightPhrase } from "../ui/highlight.js";
import { whyUnavailable } from "../ui/labels.js";
import { sentence } from "../ui/text.js";
import { saveBookmark, takeBookmark } from "./bookmark.js";
import { EntryList } from "./entries.js";
import { TranscriptHistory } from "./history.js";
import { LiveStream } from "./live-stream.js";
import { PartialAnswer } from "./partial-answer.js";
import { ScrollPosition } from "./scroll-position.js";

const RETRY_MS = 3000;
/** Entries that are further than this from the loaded range are left to the buttons. */
const MAX_AUTOMATIC_PAGES = 10;

/** @param {{ kind: string, count: number }} gap */
function describeGap({ kind, count }) {
  if (kind === "damaged") return `Damaged records were skipped (${count}).`;
  if (kind === "clipped") return `Long entries were cut (${count}).`;
  if (kind === "missing") return "The agent no longer has part of this history.";
  return `Part of the history is not shown (${kind}).`;
}

export class TranscriptTab {
  #list = new EntryList();
  #partial = new PartialAnswer();
  #start = h("p", "edge");
  #older = button("", "", () => this.#loadPage(this.#older, () => this.#history.loadOlder()));
  #newer = button("", "", () => this.#loadPage(this.#newer, () => this.#history.loadNewer()));
  #latest = button("", "", () => {
    this.#scroller.focus({ preventScroll: true });
    this.scrollToEnd();
  });
  #gaps = h("div");
  #notice = h("p", { className: "gap", role: "status" });
  #footer = h("div", "transcript-footer", this.#latest, this.#gaps, this.#notice);
  element = h(
    "div",
    "transcript",
    this.#start,
    this.#older,
    this.#list.element,
    this.#partial.element,
    this.#newer,
    this.#footer,
  );

  /** @type {?AbortController} This is null while the tab is hidden. */
  #listeners = null;
  #queue = Promise.resolve();
  /** @type {?HTMLElement} */
  #loadingButton = null;
  /** @type {?() => void} This shows the entries that came while the tab was hidden. */
  #deferredUpdate = null;
  #isLive = false;
  #isLoaded = false;
  #isLoading = false;
  #hasUnseen = false;
  /** @type {?string | undefined} This revision was read last. It is undefined while a read is due. */
  #revision;
  #problem = "";
  #reloadNotice = "";
  #retryTimer = 0;
  #row;
  #route;
  #scroller;
  #history;
  #position;
  #liveStream;

  /**
   * @param {HTMLElement} scroller
   * @param {Row} row
   * @param {Route} route It may name a search match to open at.
   */
  constructor(scroller, row, route) {
    this.#scroller = scroller;
    this.#row = row;
    this.#route = route;
    this.#history = new TranscriptHistory(row.id);
    this.#liveStream = new LiveStream(row.id, (event) => this.#partial.apply(event));
    this.#position = new ScrollPosition(scroller, this.#list.element);
    this.#list.element.addEventListener("click", (event) => this.#handleClick(event));
  }

  show() {
    this.#listeners = new AbortController();
    const { signal } = this.#listeners;
    this.#position.attach(signal, () => this.#updateLatestButton());
    document.addEventListener("visibilitychange", () => this.#saveBookmark(), { signal });
    document.addEventListener("visibilitychange", () => this.#updateLiveStream(), { signal });
    this.#deferredUpdate?.();
    this.#deferredUpdate = null;
  }

  hide() {
    this.#listeners?.abort();
    this.#listeners = null;
    this.#updateLiveStream();
  }

  /** @type {Tab["render"]} */
  render(state, row) {
    this.#row = row;
    this.#isLive = state.connection === "live";
    const canRead = this.#isLive && row.views.transcript.available && !this.#isLoading && !this.#retryTimer;
    if (canRead && row.transcript_revision !== this.#revision) {
      this.#revision = row.transcript_revision;
      this.#enqueue(() => (this.#isLoaded ? this.#catchUp() : this.#loadFirst()));
    }
    this.#updateLabels();
    this.#updateLatestButton();
    this.#updateLiveStream();
  }

  #updateLiveStream() {
    const isInSight = Boolean(this.#listeners) && !document.hidden && !this.#history.hasNewer;
    const mayWrite = this.#isLive && this.#row.availability === "live" && this.#row.status !== "ended";
    this.#liveStream.setWatched(isInSight && mayWrite);
  }

  scrollToEnd() {
    if (!this.#history.hasNewer) return this.#position.follow();
    this.#enqueue(() => this.#loadLatest());
  }

  /**
   * Runs loads one at a time, since each starts from the cursors that the last one left.
   * @param {() => Promise<(() => void) | void>} load It may return a function that scrolls once the entries show.
   */
  #enqueue(load) {
    this.#isLoading = true;
    this.#queue = this.#queue.then(async () => {
      try {
        const scroll = await load().catch((error) => this.#reloadIfExpired(error));
        this.#isLoaded = true;
        this.#problem = "";
        if (this.#listeners) this.#updateEntries(scroll);
        else this.#deferredUpdate = () => this.#updateEntries(scroll);
      } catch (error) {
        this.#problem = `Could not load entries: ${describeError(error)}`;
        this.#revision = undefined;
        this.#retryTimer ||= setTimeout(() => {
          this.#retryTimer = 0;
          notifyChange();
        }, RETRY_MS);
      }
      this.#isLoading = false;
      notifyChange();
    });
  }

  async #loadFirst() {
    const bookmark = takeBookmark(this.#row.id);
    if (this.#route.at) {
      const match = await this.#history.loadAround(this.#route.at);
      return () => this.#showMatch(match);
    }
    await this.#history.loadLatest();
    if (!bookmark) return undefined;
    for (let pages = 0; pages < MAX_AUTOMATIC_PAGES && !this.#history.entries.has(bookmark); pages++) {
      await this.#history.loadOlder();
    }
    return () => {
      const element = this.#list.elementOf(bookmark);
      if (element) this.#position.scrollTo(element, "start");
    };
  }

  async #loadLatest() {
    await this.#history.loadLatest();
    return () => this.#position.follow();
  }

  async #catchUp() {
    if (this.#history.hasNewer) return;
    for (let pages = 0; pages < MAX_AUTOMATIC_PAGES; pages++) {
      await this.#history.loadNewer();
      if (!this.#history.hasNewer) return;
    }
  }

  /** @param {unknown} error */
  async #reloadIfExpired(error) {
    if (!hasCode(error, "cursor_expired")) throw error;
    const scroll = await this.#loadLatest();
    this.#reloadNotice = "The agent rewound or rewrote this history, so it was loaded again";
    return scroll;
  }

  /**
   * @param {HTMLElement} pressed
   * @param {() => Promise<void>} load
   */
  #loadPage(pressed, load) {
    if (this.#loadingButton) return;
    this.#loadingButton = pressed;
    this.#position.anchor();
    this.#enqueue(() => load().finally(() => (this.#loadingButton = null)));
    this.#updateLabels();
  }

  #saveBookmark() {
    const entry = this.#position.isFollowing ? undefined : this.#position.firstVisibleEntry;
    saveBookmark(this.#row.id, entry instanceof HTMLElement ? entry.dataset.id : undefined);
  }

  /** @param {string | undefined} id */
  #showMatch(id) {
    const entry = this.#list.elementOf(id ?? "");
    if (!entry) return;
    entry.classList.add("match");
    if (entry instanceof HTMLDetailsElement) entry.open = true;
    // The first child only names the speaker, or sums up the call.
    const mark = highlightPhrase(entry.children[1] ?? entry, this.#route.q.trim());
    this.#position.scrollTo(mark ?? entry, mark ? "center" : "start");
  }

  /** @param {Event} event */
  #handleClick(event) {
    // The notice takes room and goes out of date.
    this.#reloadNotice = "";
    const fold = event.target instanceof Element && event.target.closest("summary")?.parentElement;
    if (!(fold instanceof HTMLDetailsElement)) return;
    event.preventDefault();
    fold.open = !fold.open;
    // A reader who unfolds a call wants to read it, and one who folds it at the end is done with it.
    if (!fold.open && this.#position.isAtEnd) this.#position.follow();
    else this.#position.scrollTo(fold, "nearest");
  }

  /** @param {(() => void) | void} scroll */
  #updateEntries(scroll) {
    const entries = this.#list.element;
    const lastMessage = () => [...entries.querySelectorAll(":scope > .message")].at(-1);
    const before = { entry: entries.lastElementChild, message: lastMessage() };
    const wasStreamed = !this.#partial.element.hidden;
    const hadFocus = document.activeElement === this.#older || document.activeElement === this.#newer;
    this.#position.preserve(() => {
      // The end of the loaded range is not the end of the conversation.
      if (!this.#newer.hidden && before.entry) this.#position.anchor();
      this.#list.render(this.#history.entries.values());
      this.#partial.setEntries(this.#history.entries.values());
      patchChildren(this.#gaps, ...this.#history.gaps().map((gap) => h("p", "gap", describeGap(gap))));
      this.#updateLabels();
    });
    if (hadFocus && !this.#scroller.querySelector("button:focus:not([hidden])")) {
      this.#scroller.focus({ preventScroll: true });
    }
    this.#hasUnseen ||= Boolean(before.entry?.isConnected) && before.entry !== entries.lastElementChild;
    if (scroll) return scroll();
    // A new answer that does not fit is read from its start, unless the reader has watched it being written.
    const message = lastMessage();
    const isNewAnswer = message && message !== before.message && !message.matches(".user") && !wasStreamed;
    if (isNewAnswer && this.#position.isFollowing && message.clientHeight > this.#scroller.clientHeight) {
      this.#position.scrollTo(message, "start");
      this.#hasUnseen = false;
    }
  }

  #updateLabels() {
    const { before, hasNewer, entries } = this.#history;
    const view = this.#row.views.transcript;
    let start = entries.size > 0 ? "Start of the transcript" : "Nothing has been said yet.";
    if (before) start = "Older entries are not shown.";
    if (!this.#isLoaded) start = view.available ? "Loading…" : sentence(`no transcript: ${whyUnavailable(view)}`);
    let notice = this.#problem || (hasNewer ? "Newer entries are not shown" : this.#reloadNotice);
    if (this.#isLoaded && !view.available) notice = `Not following: ${whyUnavailable(view)}`;
    if (!this.#isLive) notice = "Not following: there may be newer entries";
    this.#list.labelUnfinishedCalls(this.#isLive && !hasNewer ? this.#row : null);
    setText(this.#start, start);
    setText(this.#notice, notice && sentence(notice));
    this.#older.hidden = !before;
    this.#newer.hidden = !hasNewer;
    for (const pager of [this.#older, this.#newer]) {
      const label = pager === this.#older ? "Load older entries" : "Load newer entries";
      // A `disabled` button would lose the focus.
      pager.ariaDisabled = String(pager === this.#loadingButton);
      setText(pager, pager === this.#loadingButton ? "Loading…" : label);
    }
  }

  #updateLatestButton() {
    const isAtEnd = (this.#position.isFollowing || this.#position.isAtEnd) && !this.#history.hasNewer;
    this.#hasUnseen &&= !isAtEnd;
    this.#latest.hidden = !this.#isLoaded || isAtEnd;
    this.#latest.classList.toggle("primary", this.#hasUnseen);
    setText(this.#latest, this.#hasUnseen ? "New entries ↓" : "Jump to latest ↓");
  }
}
