// Shows a message for a moment. It floats above the page, so that nothing moves.

import { h, setText } from "../../ui/dom.js";

const SHOW_MS = 3500;

class Toast {
  #element = document.body.appendChild(h("p", { className: "toast", role: "status" }));
  #timer = 0;

  /** @param {string} text */
  show(text) {
    setText(this.#element, text);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => setText(this.#element, ""), SHOW_MS);
  }
}

export const toast = new Toast();
