// The reader's place in a scrolling view: at its end, or at some text that stays where it is on the screen.

const NEAR_END_PX = 48;
/** The parts of an entry that can mark a place, since one answer may fill many screens. */
const BLOCKS = "p, li, pre, tr, h2";

/** @typedef {{ element: Element, top: number, height: number }} Mark */

/**
 * @param {Element} element
 * @returns {Mark}
 */
function markAt(element) {
  const { top, height } = element.getBoundingClientRect();
  return { element, top, height };
}

export class Place {
  /** Whether the view stays at its end as that grows. */
  isFollowing = true;
  /** @type {Mark[]} The best comes first. The others stand in if a redraw takes it away. */
  #marks = [];
  /** The scroller's box when the marks were made. */
  #frame = new DOMRect();
  /** Where we last saw or put the scroller. Any other position is the reader's doing. */
  #scrollTop = 0;
  #scroller;
  #entries;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} entries The parent of the elements that can mark a place.
   */
  constructor(scroller, entries) {
    this.#scroller = scroller;
    this.#entries = entries;
  }

  /**
   * Goes to the place, and holds it through every change of size until `signal`.
   * @param {AbortSignal} signal
   * @param {() => void} onMove
   */
  hold(signal, onMove) {
    const resizes = new ResizeObserver(() => {
      this.#restore();
      onMove();
    });
    for (const element of [this.#scroller, ...this.#scroller.children]) resizes.observe(element);
    signal.addEventListener("abort", () => resizes.disconnect());
    const onScroll = () => {
      this.#noteScroll();
      onMove();
    };
    this.#scroller.addEventListener("scroll", onScroll, { signal });
    this.#restore();
  }

  get isAtEnd() {
    return this.#distanceToEnd() < NEAR_END_PX;
  }

  /** The first entry in sight. */
  get entry() {
    const { top } = this.#scroller.getBoundingClientRect();
    return [...this.#entries.children].find((entry) => entry.getBoundingClientRect().bottom > top);
  }

  /**
   * Changes the content without moving the reader.
   * @param {() => void} change
   */
  keep(change) {
    this.#noteScroll();
    change();
    this.#restore();
  }

  /** Stops following, and stays with what is in sight. */
  stay() {
    this.isFollowing = false;
    this.#scrollTop = this.#scroller.scrollTop;
    this.#frame = this.#scroller.getBoundingClientRect();
    const { entry } = this;
    const isInSight = (/** @type {Element} */ block) => block.getBoundingClientRect().bottom > this.#frame.top;
    const block = entry?.matches(".message") ? [...entry.querySelectorAll(BLOCKS)].find(isInSight) : null;
    // A result at the top may be about to fold into its call, which is on an older page.
    let open = entry?.nextElementSibling;
    while (open instanceof HTMLDetailsElement) open = open.nextElementSibling;
    this.#marks = [block, entry, open, this.#entries.lastElementChild].flatMap((it) => (it ? markAt(it) : []));
  }

  follow() {
    this.isFollowing = true;
    this.#restore();
  }

  /**
   * @param {Element} element
   * @param {ScrollLogicalPosition} block
   */
  goTo(element, block) {
    element.scrollIntoView({ block });
    this.stay();
  }

  #distanceToEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight;
  }

  #noteScroll() {
    const moved = this.#scroller.scrollTop - this.#scrollTop;
    // The browser itself scrolls up when the content has become too short.
    const isForced = moved < 0 && this.#distanceToEnd() <= 1;
    if (moved === 0 || isForced) return;
    const wasFollowing = this.isFollowing;
    this.stay();
    this.isFollowing = this.isAtEnd && (wasFollowing || moved > 0);
  }

  #restore() {
    const shift = this.isFollowing ? this.#distanceToEnd() : this.#drift();
    // Even a write that changes nothing ends a flick on an iPhone.
    if (Math.abs(shift) >= 1) this.#scroller.scrollTop += Math.round(shift);
    this.#scrollTop = this.#scroller.scrollTop;
  }

  /** How far below its place the marked text is. */
  #drift() {
    const mark = this.#marks.find(({ element }) => element.isConnected);
    if (!mark) return 0;
    const now = markAt(mark.element);
    const frame = this.#scroller.getBoundingClientRect();
    if (frame.width === this.#frame.width) return now.top - mark.top;
    // The text has flowed anew, so the same share of it goes above the edge.
    const offset = mark.top - this.#frame.top;
    return now.top - frame.top - (offset < 0 ? (offset * now.height) / mark.height : offset);
  }
}
