// What is open and how the list is filtered, kept in the fragment so that it survives a reload.

import { changed } from "./store.js";

/** `c` is the open conversation, and `at` the cursor of a search match in it. */
const KEYS = /** @type {const} */ (["c", "view", "at", "q", "status", "provider", "environment", "ended"]);

/** @typedef {Record<(typeof KEYS)[number], string>} Route */

export function route() {
  const params = new URLSearchParams(location.hash.slice(1));
  return /** @type {Route} */ (Object.fromEntries(KEYS.map((key) => [key, params.get(key) ?? ""])));
}

/** @param {Partial<Route>} change */
export function linkTo(change) {
  return `#${new URLSearchParams(Object.entries({ ...route(), ...change }).filter(([, value]) => value))}`;
}

/**
 * Changes the address without adding a step for the back button.
 * @param {Partial<Route>} change
 */
export function amend(change) {
  history.replaceState(null, "", linkTo(change));
  changed();
}
