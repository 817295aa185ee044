// The readers' tab with every open request.

import { requestsOf } from "../core/rows.js";
import { h, patchChildren } from "../ui/dom.js";
import { requestContent } from "../ui/request.js";

export class RequestsTab {
  element = h("div", "requests");

  /** @type {Tab["render"]} */
  render(_state, row) {
    const cards = requestsOf(row).map((request, index, { length: count }) =>
      h("article", "request", h("div", "", ...requestContent(request, { index, count }))),
    );
    patchChildren(this.element, ...cards, cards.length === 0 && h("p", "edge", "No request is known to be open."));
  }
}
