// The terminal tab shows a picture of the pane. The picture is fitted here, so that the pane is never resized.

import { describeError, get } from "../core/api.js";
import { load, save } from "../core/storage.js";
import { notifyChange, state } from "../core/store.js";
import { button, h, patchChildren, setText } from "../ui/dom.js";
import { whyUnavailable } from "../ui/labels.js";
import { joinParts, sentence } from "../ui/text.js";
import { age } from "../ui/time.js";
import { renderAnsi } from "./ansi.js";
import { reflow, trimEmptyRows } from "./reflow.js";

const POLL_MS = 1500;
/** Text that would have to shrink more than this is wrapped instead. */
const MIN_SCALE = 0.8;
/** An agent has its dialog at the bottom of the screen. */
const BOTTOM = { left: 0, top: Infinity };

export class TerminalTab {
  #label = h("div", "", h("p", "muted", "Loading…"));
  #text = h("pre");
  /** The frame scrolls by itself, so that the label stays in sight. */
  #frame = h("div", { className: "screen", tabIndex: 0, role: "group", ariaLabel: "Terminal screen" }, this.#text);
  #zoom = button("", "", () => {
    save("full-size", load("full-size") ? null : "1");
    this.#scroll = BOTTOM;
    this.#showScreen();
  });
  element = h("div", "terminal", h("div", "bar", this.#label, this.#zoom), this.#frame);
  #resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#showScreen()));
  /** A hidden frame forgets how far it was scrolled. */
  #scroll = BOTTOM;
  #pollTimer = 0;
  #isFetching = false;
  #isAvailable = false;
  /** @type {?TerminalScreen} */
  #screen = null;
  #layoutKey = "";
  #panel;
  #rowId;
  #seenChanges = state.screenChanges;

  /**
   * @param {HTMLElement} panel
   * @param {Row} row
   */
  constructor(panel, row) {
    this.#panel = panel;
    this.#rowId = row.id;
    this.#frame.hidden = true;
    this.#zoom.hidden = true;
  }

  show() {
    this.#pollTimer = setInterval(() => this.#poll(), POLL_MS);
    this.#resizes.observe(this.#panel);
  }

  hide() {
    clearInterval(this.#pollTimer);
    this.#resizes.disconnect();
    this.#isAvailable = false;
    this.#showMessage("loading…");
  }

  /** @type {Tab["render"]} */
  render({ connection, connectionProblem }, { views: { terminal } }) {
    const wasAvailable = this.#isAvailable;
    this.#isAvailable = terminal.available;
    const cause = connection === "live" ? whyUnavailable(terminal) : connectionProblem;
    if (!terminal.available) this.#showMessage(`no terminal view: ${cause}`);
    else if (!wasAvailable || this.#seenChanges !== state.screenChanges) this.#poll();
  }

  async #poll() {
    if (this.#isFetching || document.hidden || !this.#isAvailable) return;
    this.#isFetching = true;
    this.#seenChanges = state.screenChanges;
    try {
      const screen = await get(`conversations/${encodeURIComponent(this.#rowId)}/terminal`, { format: "ansi" });
      this.#saveScroll();
      if (this.#isAvailable) this.#setScreen(screen);
      this.#showScreen();
    } catch (error) {
      this.#showMessage(describeError(error));
    }
    this.#isFetching = false;
  }

  /** @param {?TerminalScreen} screen */
  #setScreen(screen) {
    if (!screen && !this.#screen) return;
    this.#screen = screen;
    state.shownScreen = screen && { rowId: this.#rowId, digest: screen.digest, takesKeys: screen.takes_keys };
    notifyChange();
  }

  #saveScroll() {
    if (this.#frame.hidden) return;
    const { scrollLeft, scrollTop, scrollHeight, clientHeight } = this.#frame;
    this.#scroll = { left: scrollLeft, top: scrollHeight - scrollTop - clientHeight < 2 ? Infinity : scrollTop };
  }

  /** @param {string} message It replaces the screen, since an old screen would pass for the present one. */
  #showMessage(message) {
    this.#saveScroll();
    this.#setScreen(null);
    this.#layoutKey = "";
    this.#frame.hidden = true;
    this.#zoom.hidden = true;
    patchChildren(this.#label, h("p", "edge", sentence(message)));
  }

  #showScreen() {
    if (!this.#screen) return;
    const { text, on_screen: isOnScreen, pane_id: pane, captured_at: capturedAt } = this.#screen;
    const isFullSize = load("full-size") !== null;
    this.#frame.hidden = false;
    this.#zoom.hidden = false;
    setText(this.#zoom, isFullSize ? "Fit" : "Full size");
    const layoutKey = `${isFullSize} ${this.#panel.clientWidth} ${this.#panel.clientHeight} ${text}`;
    const hasChanged = layoutKey !== this.#layoutKey;
    this.#layoutKey = layoutKey;
    if (hasChanged) this.#layOut(trimEmptyRows(text), isFullSize);
    const label =
      isOnScreen === null
        ? "The pane's visible screen, which may show another conversation."
        : "The visible screen only, not the history.";
    const about = joinParts(`Pane ${pane}`, this.#text.matches(".wrapped") && "wrapped", "captured ");
    patchChildren(this.#label, h("p", "", label), h("p", "muted", about, age(capturedAt)));
    if (hasChanged) this.#frame.scrollTo(this.#scroll.left, Math.min(this.#scroll.top, this.#frame.scrollHeight));
  }

  /**
   * @param {string} text
   * @param {boolean} isFullSize
   */
  #layOut(text, isFullSize) {
    this.#text.className = "";
    this.#text.style.zoom = "";
    this.#text.replaceChildren(renderAnsi(text));
    const scale = this.#frame.clientWidth / (this.#text.offsetWidth + 1);
    if (isFullSize || scale >= 1) return;
    this.#text.style.zoom = String(scale);
    // The text may still overflow, since a browser may have a minimum font size.
    if (scale >= MIN_SCALE && this.#frame.scrollWidth <= this.#frame.clientWidth) return;
    this.#text.className = "wrapped";
    this.#text.style.zoom = "";
    this.#text.replaceChildren(renderAnsi(reflow(text)));
  }
}
