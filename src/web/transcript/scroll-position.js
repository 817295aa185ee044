// Keeps the reader's position in a scrolling view, either at its end or at text that stays put on the screen.

const NEAR_END_PX = 48;
/** These parts of an entry can be anchors too, since one answer may fill many screens. */
const BLOCKS = "p, li, pre, tr, h2";

/** @typedef {{ element: Element, top: number, height: number }} Anchor */

/**
 * @param {Element} element
 * @returns {Anchor}
 */
function anchorAt(element) {
  const { top, height } = element.getBoundingClientRect();
  return { element, top, height };
}

export class ScrollPosition {
  /** While this is true, the view stays at its end as that grows. */
  isFollowing = true;
  /** @type {Anchor[]} The best comes first. The others are used if a render removes it. */
  #anchors = [];
  /** This was the scroller's box when the anchors were chosen. */
  #frame = new DOMRect();
  /** The scroller was last seen or put here. Any other position is the reader's doing. */
  #scrollTop = 0;
  #scroller;
  #entries;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} entries Its children can be anchors.
   */
  constructor(scroller, entries) {
    this.#scroller = scroller;
    this.#entries = entries;
  }

  /**
   * Scrolls to the position, and holds it through every change of size until `signal` aborts.
   * @param {AbortSignal} signal
   * @param {() => void} onMove
   */
  attach(signal, onMove) {
    const resizes = new ResizeObserver(() => {
      this.#restore();
      onMove();
    });
    for (const element of [this.#scroller, ...this.#scroller.children]) resizes.observe(element);
    signal.addEventListener("abort", () => resizes.disconnect());
    const onScroll = () => {
      this.#handleScroll();
      onMove();
    };
    this.#scroller.addEventListener("scroll", onScroll, { signal });
    this.#restore();
  }

  get isAtEnd() {
    return this.#distanceToEnd() < NEAR_END_PX;
  }

  get firstVisibleEntry() {
    const { top } = this.#scroller.getBoundingClientRect();
    return [...this.#entries.children].find((entry) => entry.getBoundingClientRect().bottom > top);
  }

  /**
   * Changes the content without moving the reader.
   * @param {() => void} change
   */
  preserve(change) {
    this.#handleScroll();
    change();
    this.#restore();
  }

  /** Stops following, and anchors the view to what is visible. */
  anchor() {
    this.isFollowing = false;
    this.#scrollTop = this.#scroller.scrollTop;
    this.#frame = this.#scroller.getBoundingClientRect();
    const entry = this.firstVisibleEntry;
    const isVisible = (/** @type {Element} */ block) => block.getBoundingClientRect().bottom > this.#frame.top;
    const block = entry?.matches(".message") ? [...entry.querySelectorAll(BLOCKS)].find(isVisible) : null;
    // A result at the top may be about to fold into its call, which is on an older page.
    let open = entry?.nextElementSibling;
    while (open instanceof HTMLDetailsElement) open = open.nextElementSibling;
    this.#anchors = [block, entry, open, this.#entries.lastElementChild].flatMap((it) => (it ? anchorAt(it) : []));
  }

  follow() {
    this.isFollowing = true;
    this.#restore();
  }

  /**
   * @param {Element} element
   * @param {ScrollLogicalPosition} block
   */
  scrollTo(element, block) {
    element.scrollIntoView({ block });
    this.anchor();
  }

  #distanceToEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  #handleScroll() {
    const moved = this.#scroller.scrollTop - this.#scrollTop;
    // The browser itself scrolls up when the content has become too short.
    const isForced = moved < 0 && this.#distanceToEnd() <= 1;
    if (moved === 0 || isForced) return;
    const wasFollowing = this.isFollowing;
    this.anchor();
    this.isFollowing = this.isAtEnd && (wasFollowing || moved > 0);
  }

  #restore() {
    const shift = this.isFollowing ? this.#distanceToEnd() : this.#anchorOffset();
    // Even a write that changes nothing ends a flick on an iPhone.
    if (Math.abs(shift) >= 1) this.#scroller.scrollTop += Math.round(shift);
    this.#scrollTop = this.#scroller.scrollTop;
  }

  /** Returns how far the anchor has moved down. */
  #anchorOffset() {
    const anchor = this.#anchors.find(({ element }) => element.isConnected);
    if (!anchor) return 0;
    const now = anchorAt(anchor.element);
    const frame = this.#scroller.getBoundingClientRect();
    if (frame.width === this.#frame.width) return now.top - anchor.top;
    // The text has reflowed, so the same share of it goes above the edge.
    const offset = anchor.top - this.#frame.top;
    return now.top - frame.top - (offset < 0 ? (offset * now.height) / anchor.height : offset);
  }
}
