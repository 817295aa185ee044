// The controls that narrow the list.

/** @import { Route } from "../core/route.js" */
/** @import { Row } from "../types.js" */
import { byId, fill, h, setText } from "../ui/dom.js";
import { amend } from "../core/route.js";
import { store } from "../core/store.js";
import { isWaiting } from "./waiting.js";
import { nameOf } from "../ui/labels.js";

const STATUSES = {
  "": "Any status",
  blocked: "Blocked",
  working: "Working",
  idle: "Idle",
  unknown: "Unknown, stale or offline",
  ended: "Ended",
};
const panel = byId("filters", HTMLElement);
const toggle = byId("toggle-filters", HTMLButtonElement);
const ended = byId("ended", HTMLInputElement);

/** @param {Route} route */
export const showsEnded = (route) => Boolean(route.ended || route.q.trim()) || route.status === "ended";

/** @param {Route} route */
export const isNarrowed = (route) => Boolean(route.status || route.provider || route.environment);

/**
 * @param {Row} row
 * @param {Route} route
 */
export function passes(row, route) {
  return (
    (row.status !== "ended" || showsEnded(route)) &&
    (!route.status || route.status === row.status || (route.status === "blocked" && isWaiting(row))) &&
    (!route.provider || route.provider === row.provider) &&
    (!route.environment || route.environment === row.environment_id)
  );
}

/**
 * @param {string} id
 * @param {string} chosen
 * @param {string[][]} choices Values with their labels.
 */
function offer(id, chosen, choices) {
  const select = byId(id, HTMLSelectElement);
  if (!choices.some(([value]) => value === chosen)) choices.push([chosen, chosen]);
  fill(select, ...choices.map(([value, label]) => Object.assign(h("option", "", label), { value })));
  if (select.value !== chosen) select.value = chosen;
}

/** @param {Route} route */
export function drawFilters(route) {
  const providers = [...new Set([...store.rows.values()].map((row) => row.provider))].sort();
  const environments = store.environments.filter(({ id }) => id);
  offer("status", route.status, Object.entries(STATUSES));
  offer("provider", route.provider, [["", "Any agent"], ...providers.map((name) => [name, name])]);
  offer("environment", route.environment, [["", "Any environment"], ...environments.map((it) => [it.id, nameOf(it)])]);
  ended.checked = Boolean(route.ended);
  const count = [route.status, route.provider, route.environment, route.ended].filter(Boolean).length;
  setText(toggle, count ? `Filters (${count})` : "Filters");
}

panel.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement) amend({ [target.id]: target.value });
  else amend({ ended: ended.checked ? "1" : "" });
});

toggle.addEventListener("click", () => {
  panel.hidden = !panel.hidden;
  toggle.ariaExpanded = String(!panel.hidden);
});
