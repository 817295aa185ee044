// Keeps what is open, and how the list is filtered, in the address's fragment, so that it survives a reload.

import { notifyChange, state } from "./store.js";

/** `c` is the open conversation, and `at` is the cursor of a search match in it. */
const KEYS = /** @type {const} */ (["c", "view", "at", "q", "status", "provider", "environment", "ended"]);
/** Browsers keep 50 steps. */
const MAX_STEPS = 40;
export const NOTHING_OPEN = { c: "", view: "", at: "" };

/** @typedef {Record<(typeof KEYS)[number], string>} Route */

export const linkParams = () => new URLSearchParams(location.hash.slice(1));

export function parseRoute() {
  const params = linkParams();
  return /** @type {Route} */ (Object.fromEntries(KEYS.map((key) => [key, params.get(key) ?? ""])));
}

export function syncRoute() {
  state.route = parseRoute();
  notifyChange();
}

/** @param {Partial<Route>} change */
export function linkTo(change) {
  return `#${new URLSearchParams(Object.entries({ ...parseRoute(), ...change }).filter(([, value]) => value))}`;
}

/** @param {Partial<Route>} change It adds a step for the back button, as a link would. */
export function pushRoute(change) {
  location.hash = linkTo(change);
  syncRoute();
}

/** @param {Partial<Route>} change It adds no step for the back button. */
export function replaceRoute(change) {
  state.history.current = linkTo(change);
  history.replaceState({ previous: state.history.previous }, "", state.history.current);
  syncRoute();
}

/** @param {Partial<Route>} change The browser goes back to that address if the reader came from there. */
export function returnToRoute(change) {
  const { current, previous, isGoingBack } = state.history;
  // A second tap must not lead out of the page.
  if (isGoingBack || linkTo(change) === current) return;
  const index = previous.lastIndexOf(linkTo(change));
  if (index < 0) return replaceRoute(change);
  state.history.isGoingBack = true;
  history.go(index - previous.length);
}

/** Gives a new step of the browser's history the addresses before it, or takes them from a step that has them. */
export function recordHistoryStep() {
  const last = state.history;
  const current = linkTo({});
  const hasMoved = last.current && last.current !== current;
  const previous = history.state?.previous ?? (hasMoved ? [...last.previous, last.current] : last.previous);
  state.history = { current, previous: previous.slice(-MAX_STEPS), isGoingBack: false };
  history.replaceState({ previous: state.history.previous }, "");
}
