// Shows a managed agent's parent and children on the details tab, with the button that ends it.

import { linkTo } from "../../core/route.js";
import { displayStatus, parentOf } from "../../core/rows.js";
import { h, patchChildren, setChildren } from "../../ui/dom.js";
import { phaseLabel, titleOf } from "../../ui/labels.js";
import { capitalize, joinParts } from "../../ui/text.js";
import { actsOf, performAct } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { askToConfirm } from "../ui/sheet.js";

/** @param {Row} row */
function confirmKill(row) {
  const worktree = row.worktree ? " Its worktree stays if it holds work." : "";
  const effect = row.phase === "queued" ? "It leaves the queue." : `Its turn stops and its pane closes.${worktree}`;
  const action = () => performAct("agent.kill", { target: row.id });
  askToConfirm({ title: `End ${row.path}?`, effect: `${effect} This cannot be undone.`, label: "End it", action });
}

/** @type {(label: string, row: Row) => Element} */
function relativeLine(label, row) {
  const link = h("a", { href: linkTo({ c: row.id, view: "details", at: "" }) }, row.managed ? row.path : titleOf(row));
  const status = row.managed && row.phase !== "running" ? phaseLabel(row) : displayStatus(row);
  return h("p", "", `${label} `, link, h("span", "muted", ` ${status}`));
}

export class ManagedInfo {
  #relatives = h("div", "relatives");
  #kill = h("button", "kill", "End this agent…");
  #element = h("div", "managed");

  /** @type {(state: State, row: Row) => ?Element} */
  render({ rows }, row) {
    const parent = parentOf(row);
    const children = [...rows.values()].filter((other) => parentOf(other) === row);
    if (!row.managed && children.length === 0) return null;
    patchChildren(
      this.#relatives,
      row.managed && h("p", "", h("b", "", joinParts("Managed", capitalize(phaseLabel(row))))),
      parent && relativeLine("Started by", parent),
      ...children.map((child) => relativeLine("Started", child)),
    );
    const isKilling = actsOf(row).some((act) => act.method === "agent.kill" && act.state !== "dropped");
    this.#kill.onclick = () => confirmKill(row);
    setChildren(this.#element, this.#relatives, row.managed && !isKilling && !whyDisabled(row, "kill") && this.#kill);
    return this.#element;
  }
}
