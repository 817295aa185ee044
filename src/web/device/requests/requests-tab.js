// A device's tab with every open request.

import { replaceRoute } from "../../core/route.js";
import { h, setChildren } from "../../ui/dom.js";
import { trackedRequestsOf } from "../core/requests.js";
import { tapGuard } from "../ui/tap-guard.js";
import { Cards } from "./cards.js";

export class DeviceRequestsTab {
  element = h("div", "requests");
  #cards = new Cards();

  /** @type {(state: DeviceState, row: Row) => void} */
  render(state, row) {
    const cards = this.#cards.render(state, { row, hasRoom: true });
    // The next request is read from its start, however far down the last one was answered.
    if (cards[0] !== this.element.firstElementChild) this.element.parentElement?.scrollTo(0, 0);
    setChildren(this.element, ...cards);
    if (state.connection !== "live") return;
    const linked = cards[trackedRequestsOf(row).findIndex(({ request }) => request.id === state.linkedRequestId)];
    state.linkedRequestId = "";
    if (linked) {
      linked.scrollIntoView();
      tapGuard.reset(this.element);
    }
    // With nothing left to answer, the transcript shows the agent going on.
    if (cards.length === 0) replaceRoute({ view: "transcript" });
  }
}
