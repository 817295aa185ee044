// The terminal tab: a picture of the pane, scaled here so that the pane is never resized.

/** @import { Row, Screen } from "./types.js" */
import { coloured } from "./ansi.js";
import { causeOf, get } from "./api.js";
import { age } from "./clock.js";
import { button, fill, h, setText } from "./dom.js";
import { store } from "./store.js";
import { explainReason, sentence } from "./words.js";

const POLL_MS = 1500;

export class TerminalView {
  #abort = new AbortController();
  #label = h("div", "", h("p", "muted", "Loading…"));
  #screen = h("pre");
  #frame = h("div", "screen fit", this.#screen);
  #zoom = button("Full size", () => {
    setText(this.#zoom, this.#frame.classList.toggle("fit") ? "Full size" : "Fit to width");
    this.#scale();
  });
  #resizes = new ResizeObserver(() => requestAnimationFrame(() => this.#scale()));
  #timer = setInterval(() => this.#poll(), POLL_MS);
  #isReading = false;
  #wasAvailable = false;
  #text = "";
  #row;

  /**
   * @param {HTMLElement} parent
   * @param {Row} row
   */
  constructor(parent, row) {
    this.#row = row;
    this.#frame.tabIndex = 0;
    this.#frame.role = "group";
    this.#frame.ariaLabel = "Terminal screen";
    this.#frame.hidden = this.#zoom.hidden = true;
    parent.replaceChildren(h("div", "terminal", h("div", "bar", this.#label, this.#zoom), this.#frame));
    this.#resizes.observe(parent);
  }

  close() {
    this.#abort.abort();
    this.#resizes.disconnect();
    clearInterval(this.#timer);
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
    this.#frame.hidden = this.#zoom.hidden = true;
    fill(this.#label, h("p", "edge", sentence(why)));
  }

  async #poll() {
    if (this.#isReading || document.hidden || !this.#row.views.terminal.available) return;
    this.#isReading = true;
    try {
      const path = `conversations/${encodeURIComponent(this.#row.id)}/terminal`;
      /** @type {Screen} */
      const screen = await get(path, { format: "ansi" }, this.#abort.signal);
      if (this.#row.views.terminal.available) this.#draw(screen);
    } catch (error) {
      this.#withdraw(causeOf(error));
    }
    this.#isReading = false;
  }

  /** @param {Screen} screen */
  #draw(screen) {
    const label =
      screen.on_screen === null
        ? "The pane's visible screen, which may show another conversation."
        : "The visible screen only, not the history.";
    fill(
      this.#label,
      h("p", "", label),
      h("p", "muted", `Pane ${screen.pane_id} · captured `, age(screen.captured_at)),
    );
    this.#frame.hidden = this.#zoom.hidden = false;
    if (screen.text !== this.#text) this.#screen.replaceChildren(coloured(screen.text));
    this.#text = screen.text;
    this.#scale();
  }

  /** By a transform, since browsers put a floor under the font size. */
  #scale() {
    if (this.#frame.hidden) return;
    const fits = this.#frame.classList.contains("fit");
    const scale = fits ? Math.min(1, this.#frame.clientWidth / this.#screen.offsetWidth) : 1;
    if (fits) this.#frame.scrollLeft = 0;
    this.#screen.style.transform = `scale(${scale})`;
    this.#frame.style.height = fits ? `${this.#screen.offsetHeight * scale}px` : "";
  }
}
