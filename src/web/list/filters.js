// The controls that narrow the list.

import { replaceRoute } from "../core/route.js";
import { isWaiting } from "../core/rows.js";
import { byId, h, patchChildren, setText } from "../ui/dom.js";
import { environmentName } from "../ui/labels.js";

const STATUSES = {
  "": "Any status",
  blocked: "Blocked",
  working: "Working",
  idle: "Idle",
  unknown: "Unknown, stale or offline",
  ended: "Ended",
};

/** @param {Route} route */
export const showsEnded = (route) => Boolean(route.ended || route.q.trim()) || route.status === "ended";

/**
 * @param {Row} row
 * @param {Route} route
 */
export function matchesFilters(row, route) {
  return (
    (row.status !== "ended" || showsEnded(route)) &&
    (!route.status || route.status === row.status || (route.status === "blocked" && isWaiting(row))) &&
    (!route.provider || route.provider === row.provider) &&
    (!route.environment || route.environment === row.environment_id)
  );
}

/**
 * @param {string} id
 * @param {string} selected
 * @param {string[][]} options Each is a value and its label.
 */
function renderSelect(id, selected, options) {
  const select = byId(id, HTMLSelectElement);
  if (!options.some(([value]) => value === selected)) options.push([selected, selected]);
  patchChildren(select, ...options.map(([value, label]) => h("option", { value }, label)));
  if (select.value !== selected) select.value = selected;
}

export class Filters {
  #toggle = byId("toggle-filters");
  #ended = byId("ended", HTMLInputElement);

  constructor() {
    const panel = byId("filters");
    panel.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLSelectElement) replaceRoute({ [target.id]: target.value });
      else replaceRoute({ ended: this.#ended.checked ? "1" : "" });
    });
    this.#toggle.addEventListener("click", () => {
      panel.hidden = !panel.hidden;
      this.#toggle.ariaExpanded = String(!panel.hidden);
    });
  }

  /** @param {State} state */
  render({ rows, environments, route }) {
    const providers = [...new Set([...rows.values()].map((row) => row.provider))].sort();
    const environmentOptions = environments.filter(({ id }) => id).map((it) => [it.id, environmentName(it)]);
    renderSelect("status", route.status, Object.entries(STATUSES));
    renderSelect("provider", route.provider, [["", "Any agent"], ...providers.map((name) => [name, name])]);
    renderSelect("environment", route.environment, [["", "Any environment"], ...environmentOptions]);
    this.#ended.checked = Boolean(route.ended);
    const count = [route.status, route.provider, route.environment, route.ended].filter(Boolean).length;
    setText(this.#toggle, count ? `Filters (${count})` : "Filters");
  }
}
