// The terminal tab: a picture of the pane, fitted here so that the pane is never resized.

/** @import { Row, Screen } from "../types.js" */
import { coloured } from "./ansi.js";
import { causeOf, get } from "../core/api.js";
import { age } from "../core/clock.js";
import { button, fill, h, setText } from "../ui/dom.js";
import { reflowed, trimmed } from "./reflow.js";
import { load, save } from "../core/storage.js";
import { store } from "../core/store.js";
import { explainReason, joined, sentence } from "../ui/labels.js";

const POLL_MS = 1500;
/** Text that would have to shrink more than this is wrapped instead. */
const LEAST_SCALE = 0.8;

export class TerminalView {
  #label = h("div", "", h("p", "muted", "Loading…"));
  #screen = h("pre");
  /** It scrolls both ways by itself, so that its label stays in sight. */
  #frame = h("div", "screen", this.#screen);
  #zoom = button("", () => {
    save("full-size", load("full-size") ? null : "1");
    this.#place = { left: 0, top: Infinity };
    this.#draw();
  });
  #resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#draw()));
  /** It starts at the foot, where an agent has its dialog. Kept here, since a hidden frame forgets it. */
  #place = { left: 0, top: Infinity };
  #timer = 0;
  #isReading = false;
  #wasAvailable = false;
  /** @type {?Screen} */
  #read = null;
  /** What the frame was last laid out for. */
  #drawn = "";
  #row;
  #parent;

  /**
   * @param {HTMLElement} parent
   * @param {Row} row
   */
  constructor(parent, row) {
    this.#row = row;
    this.#parent = parent;
    this.#frame.tabIndex = 0;
    this.#frame.role = "group";
    this.#frame.ariaLabel = "Terminal screen";
    this.#frame.hidden = this.#zoom.hidden = true;
    parent.replaceChildren(h("div", "terminal", h("div", "bar", this.#label, this.#zoom), this.#frame));
  }

  show() {
    this.#timer = setInterval(() => this.#poll(), POLL_MS);
    this.#resizes.observe(this.#parent);
  }

  close() {
    clearInterval(this.#timer);
    this.#timer = 0;
    this.#resizes.disconnect();
    this.#wasAvailable = false;
    this.#withdraw("loading…");
  }

  /** @param {Row} row */
  update(row) {
    this.#row = row;
    const { available, reason } = row.views.terminal;
    const cause = store.link === "live" ? explainReason(reason) : store.problem;
    if (!available) this.#withdraw(`no terminal view: ${cause}`);
    else if (!this.#wasAvailable) this.#poll();
    this.#wasAvailable = available;
  }

  /**
   * An old screen would pass for the present one, so it is not kept.
   * @param {string} why
   */
  #withdraw(why) {
    this.#notePlace();
    this.#read = null;
    this.#drawn = "";
    this.#frame.hidden = this.#zoom.hidden = true;
    fill(this.#label, h("p", "edge", sentence(why)));
  }

  #notePlace() {
    if (this.#frame.hidden) return;
    const { scrollLeft, scrollTop, scrollHeight, clientHeight } = this.#frame;
    this.#place = { left: scrollLeft, top: scrollHeight - scrollTop - clientHeight < 2 ? Infinity : scrollTop };
  }

  async #poll() {
    if (this.#isReading || document.hidden || !this.#row.views.terminal.available) return;
    this.#isReading = true;
    try {
      /** @type {Screen} */
      const screen = await get(`conversations/${encodeURIComponent(this.#row.id)}/terminal`, { format: "ansi" });
      this.#notePlace();
      if (this.#timer && this.#row.views.terminal.available) this.#read = screen;
      this.#draw();
    } catch (error) {
      this.#withdraw(causeOf(error));
    }
    this.#isReading = false;
  }

  #draw() {
    if (!this.#read) return;
    const { text, on_screen: isOnScreen, pane_id: pane, captured_at: at } = this.#read;
    const isFullSize = load("full-size") !== null;
    this.#frame.hidden = this.#zoom.hidden = false;
    setText(this.#zoom, isFullSize ? "Fit" : "Full size");
    const wanted = `${isFullSize} ${this.#parent.clientWidth} ${this.#parent.clientHeight} ${text}`;
    const hasChanged = wanted !== this.#drawn;
    this.#drawn = wanted;
    if (hasChanged) this.#layOut(trimmed(text), isFullSize);
    const label =
      isOnScreen === null
        ? "The pane's visible screen, which may show another conversation."
        : "The visible screen only, not the history.";
    const about = joined(`Pane ${pane}`, this.#screen.matches(".wrapped") && "wrapped", "captured ");
    fill(this.#label, h("p", "", label), h("p", "muted", about, age(at)));
    if (hasChanged) this.#frame.scrollTo(this.#place.left, Math.min(this.#place.top, this.#frame.scrollHeight));
  }

  /**
   * @param {string} text
   * @param {boolean} isFullSize
   */
  #layOut(text, isFullSize) {
    this.#screen.className = "";
    this.#screen.style.zoom = "";
    this.#screen.replaceChildren(coloured(text));
    const scale = this.#frame.clientWidth / (this.#screen.offsetWidth + 1);
    if (isFullSize || scale >= 1) return;
    this.#screen.style.zoom = String(scale);
    // A browser may put a floor under the size of text.
    if (scale >= LEAST_SCALE && this.#frame.scrollWidth <= this.#frame.clientWidth) return;
    this.#screen.className = "wrapped";
    this.#screen.style.zoom = "";
    this.#screen.replaceChildren(coloured(reflowed(text)));
  }
}
