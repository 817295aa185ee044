// Keeps a button from taking a tap that was meant for something else. It must have kept its position and meaning.

import { button } from "../../ui/dom.js";
import { toast } from "./toast.js";

/** This is longer than it takes a person to hold back a tap. */
const STABLE_MS = 600;
/** Only Chromium reports a shift of layout, so positions are polled. */
const POLL_MS = 150;

class TapGuard {
  #buttons = document.getElementsByClassName("guarded");
  /** @type {Map<Element, { screen: string, layout: string, since: number }>} */
  #positions = new Map();
  #pressedAt = Infinity;
  #timer = 0;

  constructor() {
    addEventListener("pointerdown", () => (this.#pressedAt = performance.now()), { capture: true });
    for (const type of ["click", "pointercancel"]) addEventListener(type, () => (this.#pressedAt = Infinity));
    document.addEventListener("visibilitychange", () => {
      this.#measure();
      this.poll();
    });
  }

  /**
   * @param {string} label
   * @param {string} className
   * @param {() => void} action
   */
  button(label, className, action) {
    const element = button(label, `guarded ${className}`, () => {
      this.#measure();
      if (this.#isStable(element, Math.min(this.#pressedAt, performance.now()))) action();
      else toast.show("That had only just appeared or moved. Check it, and tap again.");
    });
    element.ariaDisabled = "true";
    return element;
  }

  /** Measures for as long as the page has guarded buttons. */
  poll() {
    if (this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = 0;
      this.#measure();
      if (this.#buttons.length > 0 && !document.hidden) this.poll();
    }, POLL_MS);
  }

  /** @param {Element} parent Its buttons now mean something else. */
  reset(parent) {
    for (const element of parent.getElementsByClassName("guarded")) this.#positions.delete(element);
  }

  /** @type {(element: Element, at: number) => boolean} */
  #isStable(element, at) {
    return at - (this.#positions.get(element)?.since ?? Infinity) >= STABLE_MS;
  }

  #measure() {
    const now = performance.now();
    const before = this.#positions;
    this.#positions = new Map();
    for (const element of document.hidden ? [] : this.#buttons) {
      const { x, y, width } = element.getBoundingClientRect();
      if (width === 0 || getComputedStyle(element).visibility === "hidden") continue;
      const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = element.closest(".scroll") ?? {};
      const screen = [x, y].map(Math.round).join();
      const layout = [x, y + scrollTop, scrollHeight, clientHeight].map(Math.round).join();
      const old = before.get(element);
      // A move with no change of layout is the reader's own scrolling.
      const since = old && (old.screen === screen || old.layout === layout) ? old.since : now;
      this.#positions.set(element, { screen, layout, since });
    }
    for (const element of this.#buttons) {
      const isEarly = String(!this.#isStable(element, now));
      if (element.ariaDisabled !== isEarly) element.ariaDisabled = isEarly;
    }
  }
}

export const tapGuard = new TapGuard();
