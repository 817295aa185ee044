// The button over the list that counts the waiting agents while their rows are out of sight.

import { replaceRoute } from "../core/route.js";
import { isWaiting } from "../core/rows.js";
import { notifyChange } from "../core/store.js";
import { byId, setText } from "../ui/dom.js";
import { needYou } from "../ui/labels.js";

export class WaitingButton {
  #button = byId("to-waiting");
  #scroller = byId("overview-scroll");
  /** @type {?Element} */
  #group = null;
  #isGroupVisible = true;
  #isAnyFilteredOut = false;
  #observer = new IntersectionObserver(
    (changes) => {
      this.#isGroupVisible = changes[changes.length - 1].isIntersecting;
      notifyChange();
    },
    // A sliver of the last row does not count as visible.
    { root: this.#scroller, rootMargin: "-48px 0px 0px" },
  );

  constructor() {
    this.#button.addEventListener("click", () => {
      if (this.#isAnyFilteredOut) replaceRoute({ q: "", status: "", provider: "", environment: "" });
      this.#scroller.scrollTop = 0;
    });
  }

  /**
   * @param {State} state
   * @param {{ listed: Row[], group: ?Element }} props `group` is the part of the list that has the waiting rows.
   */
  render(state, { listed, group }) {
    if (group !== this.#group) {
      this.#observer.disconnect();
      if (group) this.#observer.observe(group);
      this.#group = group;
      this.#isGroupVisible = true;
    }
    const count = [...state.rows.values()].filter(isWaiting).length;
    this.#isAnyFilteredOut = count > listed.filter(isWaiting).length;
    this.#button.hidden = count === 0 || (this.#isGroupVisible && !this.#isAnyFilteredOut);
    this.#button.classList.toggle("filtered", this.#isAnyFilteredOut);
    setText(this.#button, this.#isAnyFilteredOut ? needYou(count) : `↑ ${needYou(count)}`);
  }
}
