// Which conversations need the user, and keeping that in sight when their rows are not.

/** @import { Route } from "../core/route.js" */
/** @import { Row } from "../types.js" */
import { secondsSince } from "../core/clock.js";
import { byId, setText } from "../ui/dom.js";
import { amend } from "../core/route.js";
import { store } from "../core/store.js";
import { stateOf } from "../ui/labels.js";

/** A row that stays out of contact is kept for weeks, and must not claim attention for all that time. */
const KEEPS_ITS_PLACE_S = 3600;
const pointer = byId("to-waiting", HTMLButtonElement);
const others = byId("others-waiting", HTMLElement);
const scroller = byId("overview-scroll", HTMLElement);

/**
 * What a row is sorted by. Losing contact with an agent does not answer its question.
 * @param {Row} row
 */
export function standingOf(row) {
  const state = stateOf(row);
  return state !== row.status && secondsSince(row.observed_at) < KEEPS_ITS_PLACE_S ? row.last_known_status : state;
}

/** @param {Row} row */
export const isWaiting = (row) => standingOf(row) === "blocked";

/** @param {number} count */
const needYou = (count) => `${count} ${count === 1 ? "needs" : "need"} you`;

/** @type {?Element} The list's group of them. */
let group = null;
let isGroupInSight = true;
let total = 0;
let unlisted = 0;

function drawPointer() {
  pointer.hidden = total === 0 || (isGroupInSight && unlisted === 0);
  setText(pointer, unlisted > 0 ? needYou(total) : `↑ ${needYou(total)}`);
}

const sight = new IntersectionObserver(
  (changes) => {
    isGroupInSight = changes[changes.length - 1].isIntersecting;
    drawPointer();
  },
  // A sliver of the last row is not enough.
  { root: scroller, rootMargin: "-48px 0px 0px" },
);

/**
 * @param {Route} route
 * @param {Row[]} listed The rows that pass the search and the filters.
 * @param {?Element} section Where those that wait are listed.
 */
export function drawWaiting(route, listed, section) {
  const waiting = [...store.rows.values()].filter(isWaiting);
  total = waiting.length;
  unlisted = total - listed.filter(isWaiting).length;
  if (section !== group) {
    sight.disconnect();
    if (section) sight.observe(section);
    group = section;
    isGroupInSight = true;
  }
  drawPointer();
  const count = waiting.filter((row) => row.id !== route.c).length;
  setText(others, count > 0 ? String(count) : "");
  byId("back", HTMLElement).ariaLabel = count > 0 ? `Back to the list, where ${needYou(count)}` : "Back to the list";
}

pointer.addEventListener("click", () => {
  if (unlisted > 0) amend({ q: "", status: "", provider: "", environment: "" });
  scroller.scrollTop = 0;
});
