// Says what a queued agent waits for: the agents that hold the slots, each with a link to where it can be ended.

import { linkTo } from "../../core/route.js";
import { displayStatus } from "../../core/rows.js";
import { h, patchChildren } from "../../ui/dom.js";

const HOLDING_PHASES = ["starting", "running", "parked"];
const MAX_SHOWN = 5;

/** @type {(rows: State["rows"], queued: Row) => Row[]} An agent of the same kind frees a slot under either cap. */
function findHolders(rows, queued) {
  const holders = [...rows.values()].filter(
    (row) => row.environment_id === queued.environment_id && HOLDING_PHASES.includes(row.phase ?? ""),
  );
  const rank = (/** @type {Row} */ row) => 2 * Number(row.provider !== queued.provider) + Number(row.status !== "idle");
  return holders.sort((a, b) => rank(a) - rank(b) || a.path.localeCompare(b.path));
}

/** @type {(row: Row, index: number) => Element} */
function holderLink(row, index) {
  const link = h("a", { href: linkTo({ c: row.id, view: "details", at: "" }) }, row.path);
  return h("span", "", index > 0 ? ", " : "", link, ` (${row.phase === "starting" ? row.phase : displayStatus(row)})`);
}

export class SlotHolders {
  #element = h("p", "muted slot-holders");

  /** @type {(state: State, row: Row) => ?Element} */
  render({ rows }, row) {
    if (row.phase !== "queued") return null;
    const holders = findHolders(rows, row);
    const hiddenCount = holders.length - MAX_SHOWN;
    const more = hiddenCount > 0 ? ` and ${hiddenCount} more` : "";
    const explanation = [
      h("span", "", "Waiting for a slot. Even an idle agent keeps its slot until it ends. Held by "),
      ...holders.slice(0, MAX_SHOWN).map(holderLink),
      h("span", "", `${more}.`),
    ];
    patchChildren(this.#element, ...(holders.length > 0 ? explanation : [h("span", "", "Waiting for a slot.")]));
    return this.#element;
  }
}
