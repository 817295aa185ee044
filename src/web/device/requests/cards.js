// The cards of one row, wherever they are shown: in the list, below the transcript, or on the requests tab.

import { KeyedCache } from "../../ui/dom.js";
import { trackedRequestsOf } from "../core/requests.js";
import { Card } from "./card.js";

export class Cards {
  /** @type {KeyedCache<Card>} */
  #cards = new KeyedCache();

  /**
   * @param {DeviceState} state
   * @param {{ row: Row, hasRoom: boolean }} props Without room, a long request is folded and cannot be answered.
   */
  render(state, { row, hasRoom }) {
    const elements = trackedRequestsOf(row).map((tracked, index, { length: count }) => {
      const card = this.#cards.get(`${row.id} ${tracked.request.id}`, () => new Card());
      return card.render(state, { ...tracked, row, index, count, hasRoom });
    });
    this.#cards.prune();
    return elements;
  }
}
