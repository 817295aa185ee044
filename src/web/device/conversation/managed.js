// On the details tab: a managed agent's parent and children, and the way to end it.

/** @import { Row } from "../../types.js" */
import { arrange, fill, h } from "../../ui/dom.js";
import { linkTo } from "../../core/route.js";
import { store } from "../../core/store.js";
import { capital, joined, stateOf, titleOf } from "../../ui/labels.js";
import { actsOf, perform } from "../core/acts.js";
import { obstacleTo } from "../core/permissions.js";
import { styledButton } from "../ui/controls.js";
import { confirmSheet } from "../ui/sheet.js";
import { parentOf, phaseOf } from "../list/order.js";

const relatives = h("div", "relatives");
const element = h("div", "family");
const end = styledButton("End this agent…", "kill", () => shown && confirmEnd(shown));
/** @type {?Row} */
let shown = null;

/** @param {Row} row */
function confirmEnd(row) {
  const effect = row.phase === "queued" ? "It leaves the queue." : "Its turn stops and its pane closes.";
  confirmSheet(`End ${row.path}?`, `${effect} This cannot be undone.`, "End it", () => {
    perform("agent.kill", { target: row.id });
  });
}

/**
 * @param {string} label
 * @param {Row} row
 */
function relative(label, row) {
  const link = h("a", "", row.managed ? row.path : titleOf(row));
  link.href = linkTo({ c: row.id, view: "details", at: "" });
  const state = row.managed && row.phase !== "running" ? phaseOf(row) : stateOf(row);
  return h("p", "", `${label} `, link, h("span", "muted", ` ${state}`));
}

/** @param {Row} row */
export function familyOf(row) {
  shown = row;
  const parent = parentOf(row);
  const children = [...store.rows.values()].filter((other) => parentOf(other) === row);
  if (!row.managed && children.length === 0) return [];
  fill(
    relatives,
    row.managed && h("p", "", h("b", "", joined("Managed", capital(phaseOf(row))))),
    parent && relative("Started by", parent),
    ...children.map((child) => relative("Started", child)),
  );
  const isAsked = actsOf(row).some((act) => act.method === "agent.kill" && act.state !== "dropped");
  arrange(element, row.managed && !isAsked && !obstacleTo(row, "kill") ? [relatives, end] : [relatives]);
  return [element];
}
