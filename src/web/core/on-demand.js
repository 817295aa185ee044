// Loads a part of the page when it is first needed. src/server/page.rs lists the folders of these parts.

import { button, h, patchChildren } from "../ui/dom.js";
import { notifyChange } from "./store.js";

/** @param {string} path It is relative to src/web. */
function loadStyle(path) {
  const href = new URL(`../${path}`, import.meta.url).href;
  return new Promise((onload, onerror) =>
    document.head.append(h("link", { rel: "stylesheet", href, onload, onerror })),
  );
}

/** @template Module */
export class OnDemand {
  /** This says that the part is loading, or that it could not be loaded. */
  notice = h("div", { className: "edge on-demand", role: "status" });
  /** @type {?Module} */
  #module = null;
  #isRequested = false;
  #load;

  /**
   * @param {() => Promise<Module>} importModule
   * @param {...string} styles
   */
  constructor(importModule, ...styles) {
    this.#load = () => Promise.all([importModule(), ...styles.map(loadStyle)]);
  }

  /** Returns null until the module and its styles have arrived. The page is then rendered again. */
  get() {
    if (!this.#isRequested) this.#request();
    return this.#module;
  }

  async #request() {
    this.#isRequested = true;
    patchChildren(this.notice, h("p", "", "Loading…"));
    try {
      [this.#module] = await this.#load();
    } catch {
      this.#fail("This could not be loaded. Spyglass is out of reach, or has been upgraded.");
    }
    notifyChange();
  }

  /** @param {string} message */
  #fail(message) {
    const retry = button("Try again", "", () => this.#retry());
    patchChildren(this.notice, h("p", "", message), retry);
  }

  /** A browser remembers a failed import until the page is reloaded. A reload with no sidecar might lose the page. */
  async #retry() {
    const response = await fetch(`${import.meta.url}?current`).catch(() => null);
    if (response && response.status < 500) location.reload();
    else this.#fail("Spyglass still cannot be reached.");
  }
}
