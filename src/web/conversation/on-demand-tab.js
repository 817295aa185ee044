// Stands in for a tab whose code is loaded on first use.

import { h, setChildren } from "../ui/dom.js";

/** @typedef {import("../core/on-demand.js").OnDemand<{ createTab(panel: HTMLElement, row: Row): Tab }>} TabCode */

export class OnDemandTab {
  element = h("div");
  /** @type {?Tab} */
  #tab = null;

  /**
   * @param {HTMLElement} panel
   * @param {TabCode} code
   */
  constructor(panel, code) {
    this.panel = panel;
    this.code = code;
  }

  show() {
    this.#tab?.show?.();
  }

  hide() {
    this.#tab?.hide?.();
  }

  /** @type {Tab["render"]} */
  render(state, row) {
    if (!this.#tab) {
      this.#tab = this.code.get()?.createTab(this.panel, row) ?? null;
      setChildren(this.element, this.#tab?.element ?? this.code.notice);
      this.show();
    }
    this.#tab?.render(state, row);
  }
}
