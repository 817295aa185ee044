// The list screen shows what needs the user first, and then each environment.

import { linkTo, NOTHING_OPEN } from "../core/route.js";
import { sortStatus } from "../core/rows.js";
import { notifyChange } from "../core/store.js";
import { button, byId, h, KeyedCache, patchChildren, setChildren, setText, withCode } from "../ui/dom.js";
import { environmentKind, environmentName } from "../ui/labels.js";
import { badge } from "../ui/row.js";
import { age } from "../ui/time.js";
import { matchesFilters, showsEnded } from "./filters.js";
import { WaitingButton } from "./waiting-button.js";

/** Thousands of ended rows would make a phone crawl. */
const ENDED_PAGE_SIZE = 50;
const URGENCY = { blocked: 0, working: 1, idle: 2, unknown: 3, stale: 4, offline: 4, ended: 5 };

/** @type {(a: string, b: string) => number} */
const compare = (a, b) => Number(a > b) - Number(a < b);

/** @param {Row} row Only the first places in the queue are known. */
const placeInQueue = (row) => (row.phase === "queued" ? (row.queue_position ?? Number.MAX_SAFE_INTEGER) : 0);

/** @type {(a: Row, b: Row) => number} Open rows are not sorted by time, or the list would jump under a finger. */
const byUrgency = (a, b) =>
  URGENCY[sortStatus(a)] - URGENCY[sortStatus(b)] ||
  (a.status === "ended" ? compare(b.status_changed_at, a.status_changed_at) : 0) ||
  placeInQueue(a) - placeInQueue(b) ||
  compare(a.path, b.path) ||
  compare(a.id, b.id);

/** @param {Environment} environment Each part of it that cannot be seen gets one sentence. */
function describeGaps(environment) {
  const { availability, problem, herdr_sessions: sessions } = environment;
  if (problem) return [`${environmentName(environment)} is ${availability}: ${problem.message}`];
  return sessions
    .filter((session) => session.availability !== "live")
    .map((it) => `herdr session ${it.name} is ${it.availability}: ${it.problem?.message ?? "not confirmed yet"}`);
}

/**
 * @param {State} state
 * @param {Environment} environment
 * @param {boolean} isEmpty
 */
function environmentHeader({ connection, route }, environment, isEmpty) {
  const { availability, observed_at: observedAt } = environment;
  const name = h("h2", "", environmentName(environment), " ", h("span", "muted", environmentKind(environment)));
  const observed = h("span", "muted", observedAt ? "observed " : "never observed", observedAt && age(observedAt));
  const gaps = connection === "live" ? describeGaps(environment) : [];
  const isFiltered = route.status || route.provider || route.environment;
  const empty = isFiltered ? "Nothing matches the filters." : "No agents are running here.";
  return [
    h("div", "bar", name, availability !== "live" && badge(availability), observed),
    ...gaps.map((gap) => h("p", "gap", ...withCode(gap))),
    isEmpty && availability === "live" && h("p", "empty", empty),
  ];
}

class Group {
  endedLimit = ENDED_PAGE_SIZE;
  #header = h("div");
  #list = h("ul", "rows");
  #more = button("", "", () => {
    this.endedLimit += ENDED_PAGE_SIZE;
    notifyChange();
  });
  #element = h("section", "group", this.#header, this.#list, this.#more);

  /** @param {{ header: OptionalElement[], items: Element[], hiddenCount: number }} props */
  render({ header, items, hiddenCount }) {
    patchChildren(this.#header, ...header);
    setChildren(this.#list, ...items);
    this.#more.hidden = hiddenCount === 0;
    setText(this.#more, `Show more (${hiddenCount} ended left)`);
    return this.#element;
  }
}

export class List {
  #element = byId("list");
  #waitingButton = new WaitingButton();
  /** @type {KeyedCache<ListItem>} The groups share this, so that a row keeps the focus as it moves between them. */
  #items = new KeyedCache();
  /** @type {KeyedCache<Group>} */
  #groups = new KeyedCache();
  #options;

  /**
   * @param {object} options
   * @param {() => ListItem} options.createItem
   * @param {(row: Row) => boolean} options.needsUser It picks the rows of the first group.
   * @param {(rows: Row[]) => { row: Row, depth: number }[]} options.arrange It orders a group, with ended rows last.
   */
  constructor(options) {
    this.#options = options;
  }

  /** @param {State} state */
  render(state) {
    const { route } = state;
    const { needsUser } = this.#options;
    const isSearching = Boolean(route.q.trim());
    const listed = isSearching ? [] : [...state.rows.values()].filter((row) => matchesFilters(row, route));
    listed.sort(byUrgency);
    const waiting = listed.filter(needsUser);
    const header = [h("div", "bar", h("h2", "", "Needs you ", h("span", "muted", String(waiting.length))))];
    const waitingGroup = waiting.length > 0 ? this.#group(state, { key: "waiting", header, rows: waiting }) : null;
    const environments = state.environments.filter(({ id }) => !route.environment || route.environment === id);
    const groups = environments.map((environment) => {
      const rows = listed.filter((row) => row.environment_id === environment.id);
      return this.#group(state, {
        key: `peer ${environment.peer ?? ""}`,
        header: environmentHeader(state, environment, rows.length === 0),
        rows: rows.filter((row) => !needsUser(row)),
      });
    });
    let note = showsEnded(route) && !state.includesEnded ? "Ended conversations are not loaded yet." : "";
    if (state.connection === "connecting") note = "Connecting…";
    this.#element.hidden = isSearching;
    setChildren(this.#element, waitingGroup, ...groups, note && h("p", "empty", note));
    this.#waitingButton.render(state, { listed, group: waitingGroup });
    this.#items.prune();
    this.#groups.prune();
  }

  /**
   * @param {State} state
   * @param {{ key: string, header: OptionalElement[], rows: Row[] }} props
   */
  #group(state, { key, header, rows }) {
    const { arrange, createItem } = this.#options;
    const group = this.#groups.get(key, () => new Group());
    const limit = rows.filter((row) => row.status !== "ended").length + group.endedLimit;
    const shown = arrange(rows).slice(0, limit);
    // Calling `linkTo` for each row would be most of the cost of a render.
    const filters = linkTo(NOTHING_OPEN).slice(1);
    const items = shown.map(({ row, depth }) => {
      const href = `#c=${encodeURIComponent(row.id)}${filters && "&"}${filters}`;
      const props = { row, depth, href, isOpen: row.id === state.route.c, showsEnvironment: key === "waiting" };
      return this.#items.get(row.id, createItem).render(state, props);
    });
    return group.render({ header, items, hiddenCount: rows.length - items.length });
  }
}
