// The live list: what needs the user, then each environment.

/** @import { Route } from "../core/route.js" */
/** @import { Environment, Row } from "../types.js" */
import { age } from "../core/clock.js";
import { arrange, button, byId, fill, h, Kept, setText, withCode } from "../ui/dom.js";
import { isNarrowed, passes, showsEnded } from "./filters.js";
import { linkTo } from "../core/route.js";
import { badge, RowLink } from "../ui/row.js";
import { slots } from "../slots.js";
import { changed, store } from "../core/store.js";
import { drawWaiting, isWaiting, standingOf } from "./waiting.js";
import { gapsOf, kindOf, nameOf } from "../ui/labels.js";

/** Thousands of ended rows would make a phone crawl. */
const ENDED_STEP = 50;
const URGENCY = { blocked: 0, working: 1, idle: 2, unknown: 3, stale: 4, offline: 4, ended: 5 };

const list = byId("list", HTMLElement);
/** @type {Kept<RowLink>} */
const links = new Kept();
/** @type {Kept<Group>} */
const groups = new Kept();

/**
 * @param {string} a
 * @param {string} b
 */
const compare = (a, b) => Number(a > b) - Number(a < b);

/**
 * Open rows keep their places, so that the list does not jump under the reader's finger.
 * @param {Row} a
 * @param {Row} b
 */
function byUrgency(a, b) {
  return (
    URGENCY[standingOf(a)] - URGENCY[standingOf(b)] ||
    (a.status === "ended" ? compare(b.status_changed_at, a.status_changed_at) : 0) ||
    compare(a.path, b.path) ||
    compare(a.id, b.id)
  );
}

/** @param {Row} row */
const needsYou = (row) => isWaiting(row) || Boolean(slots.staysOnTop?.(row));

class Group {
  #endedLimit = ENDED_STEP;
  #head = h("div");
  #rows = h("ul", "rows");
  #more = button("", () => {
    this.#endedLimit += ENDED_STEP;
    changed();
  });
  #section = h("section", "group", this.#head, this.#rows, this.#more);

  /**
   * @param {HTMLElement[]} head
   * @param {Row[]} rows In order, so the ended ones are last.
   * @param {Route} route
   */
  draw(head, rows, route) {
    const ordered = slots.order?.(rows) ?? rows;
    const shown = ordered.slice(0, rows.filter((row) => row.status !== "ended").length + this.#endedLimit);
    // Made once, since making an address for each row is most of the cost of a drawing.
    const filters = linkTo({ c: "", view: "", at: "" }, route).slice(1);
    const items = shown.map((row) =>
      links
        .get(row.id, () => new RowLink())
        .draw(row, {
          href: `#c=${encodeURIComponent(row.id)}${filters && "&"}${filters}`,
          isOpen: row.id === route.c,
          namesEnvironment: needsYou(row) && store.environments.length > 1,
        }),
    );
    shown.forEach((row, index) => slots.drawItem?.(items[index], row));
    fill(this.#head, ...head);
    arrange(this.#rows, items);
    this.#more.hidden = shown.length === rows.length;
    setText(this.#more, `Show more (${rows.length - shown.length} ended left)`);
    return this.#section;
  }
}

/**
 * @param {Environment} environment
 * @param {Row[]} rows All of its rows that pass the filters, blocked ones too.
 * @param {Route} route
 */
function headOf(environment, rows, route) {
  const { availability, observed_at: seen } = environment;
  const head = [
    h(
      "div",
      "bar",
      h("h2", "", nameOf(environment), " ", h("span", "muted", kindOf(environment))),
      availability !== "live" && badge(availability),
      h("span", "muted", seen ? "observed " : "never observed", seen && age(seen)),
    ),
    ...(store.link === "live" ? gapsOf(environment) : []).map((gap) => h("p", "gap", ...withCode(gap))),
  ];
  if (rows.length > 0 || availability !== "live") return head;
  return [...head, h("p", "empty", isNarrowed(route) ? "Nothing matches the filters." : "No agents are running here.")];
}

/** @param {Route} route */
export function drawList(route) {
  list.hidden = Boolean(route.q.trim());
  const rows = list.hidden ? [] : [...store.rows.values()].filter((row) => passes(row, route)).sort(byUrgency);
  const blocked = rows.filter(needsYou);
  const sections = [];
  if (blocked.length > 0) {
    const head = h("div", "bar", h("h2", "", "Needs you ", h("span", "muted", String(blocked.length))));
    sections.push(groups.get("blocked", () => new Group()).draw([head], blocked, route));
  }
  for (const environment of store.environments) {
    if (route.environment && route.environment !== environment.id) continue;
    const own = rows.filter((row) => row.environment_id === environment.id);
    const rest = own.filter((row) => !needsYou(row));
    const group = groups.get(`peer ${environment.peer ?? ""}`, () => new Group());
    sections.push(group.draw(headOf(environment, own, route), rest, route));
  }
  if (store.link === "connecting") sections.push(h("p", "empty", "Connecting…"));
  else if (showsEnded(route) && !store.hasEnded)
    sections.push(h("p", "empty", "Ended conversations are not loaded yet."));
  arrange(list, sections);
  drawWaiting(route, rows, blocked.length > 0 ? sections[0] : null);
  links.sweep();
  groups.sweep();
}

/** @param {string} id */
export function focusRow(id) {
  const link = document.querySelector(`.row[data-id="${CSS.escape(id)}"]`);
  if (link instanceof HTMLElement) link.focus({ preventScroll: true });
}
