// What is open and how the list is filtered, kept in the fragment so that it survives a reload.

import { changed } from "./store.js";

/** `c` is the open conversation, and `at` the cursor of a search match in it. */
const KEYS = /** @type {const} */ (["c", "view", "at", "q", "status", "provider", "environment", "ended"]);
/** Browsers keep 50 steps. */
const LONGEST_TRAIL = 40;

/** @typedef {Record<(typeof KEYS)[number], string>} Route */

/** @type {string[]} The addresses that the back button leads to within this page, the nearest last. */
let trail = history.state?.trail ?? [];
let here = linkTo({});
let isGoingBack = false;

export function route() {
  const params = new URLSearchParams(location.hash.slice(1));
  return /** @type {Route} */ (Object.fromEntries(KEYS.map((key) => [key, params.get(key) ?? ""])));
}

/**
 * @param {Partial<Route>} change
 * @param {Route} [from]
 */
export function linkTo(change, from = route()) {
  return `#${new URLSearchParams(Object.entries({ ...from, ...change }).filter(([, value]) => value))}`;
}

/**
 * Changes the address without adding a step for the back button.
 * @param {Partial<Route>} change
 */
export function amend(change) {
  here = linkTo(change);
  history.replaceState({ trail }, "", here);
  changed();
}

/**
 * Changes the address as a link would.
 * @param {Partial<Route>} change
 */
export function advance(change) {
  location.hash = linkTo(change);
  changed();
}

/**
 * Goes back to that address if the reader came from there, and otherwise amends this one.
 * @param {Partial<Route>} change
 */
export function retreat(change) {
  // A second tap must not lead out of the page.
  if (isGoingBack || linkTo(change) === here) return;
  const index = trail.lastIndexOf(linkTo(change));
  if (index < 0) return amend(change);
  isGoingBack = true;
  history.go(index - trail.length);
}

// A step that has no trail yet is a new one.
addEventListener("popstate", () => {
  const previous = here;
  here = linkTo({});
  trail = history.state?.trail ?? (previous === here ? trail : [...trail, previous].slice(-LONGEST_TRAIL));
  history.replaceState({ trail }, "");
  isGoingBack = false;
});
history.replaceState({ trail }, "");
