// A device's list item has the row's cards, and the receipts that need attention, below its link.

/** @import { RowProps } from "../../ui/row.js" */
import { setChildren } from "../../ui/dom.js";
import { phaseLabel } from "../../ui/labels.js";
import { RowItem } from "../../ui/row.js";
import { joinParts } from "../../ui/text.js";
import { isPromptToEndedRow } from "../conversation/act-bubbles.js";
import { actsOf, needsAttention } from "../core/acts.js";
import { hasCard } from "../core/requests.js";
import { Cards } from "../requests/cards.js";
import { isDroppedStart } from "../start/failed-starts.js";
import { SlotHolders } from "../start/slot-holders.js";
import { ReceiptLines } from "../ui/receipt.js";

/** @param {Row} row */
export const describeManaged = (row) =>
  row.managed ? joinParts(row.phase !== "running" && phaseLabel(row), row.title && row.path) : "";

/** @param {Act} act */
const hasNotice = (act) => isDroppedStart(act) || isPromptToEndedRow(act);

export class DeviceRowItem {
  #item = new RowItem(describeManaged);
  #cards = new Cards();
  #slotHolders = new SlotHolders();
  #receipts = new ReceiptLines();

  /** @type {(state: DeviceState, props: RowProps) => Element} */
  render(state, props) {
    const { row, depth = 0 } = props;
    const element = this.#item.render(state, props);
    const cards = this.#cards.render(state, { row, hasRoom: false });
    const acts = actsOf(row).filter((act) => needsAttention(act) && !hasCard(row, act) && !hasNotice(act));
    const slotHolders = row.queue_position === 1 && this.#slotHolders.render(state, row);
    element.classList.toggle("asking", cards.length > 0);
    element.classList.toggle("child", depth > 0);
    element.style.setProperty("--depth", String(depth));
    setChildren(element, element.firstElementChild, slotHolders, ...cards, ...this.#receipts.render(state, acts));
    return element;
  }
}
