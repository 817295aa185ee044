// The sidecar's time, since a phone's clock may be wrong.

import { h, setText } from "../ui/dom.js";

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** Returns a function that gives the milliseconds since this call, counting time spent asleep. */
export function stopwatch() {
  // The monotonic clock stops during sleep, and the wall clock can be set back.
  const [monotonic, wall] = [performance.now(), Date.now()];
  return () => Math.max(performance.now() - monotonic, Date.now() - wall);
}

let base = Date.now();
let elapsed = stopwatch();

/** @param {string} at */
export function setClock(at) {
  base = Date.parse(at);
  elapsed = stopwatch();
}

/** @param {string} time */
export const secondsSince = (time) => Math.max(0, Math.floor((base + elapsed() - Date.parse(time)) / 1000));

/** @param {string} time */
function ago(time) {
  const seconds = secondsSince(time);
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

/**
 * "12 s ago", which `refreshAges` keeps true.
 * @param {string} time
 */
export function age(time) {
  return Object.assign(h("time", "age", ago(time)), { dateTime: time });
}

/**
 * "Dec 26, 8:52 AM", in the reader's language and time zone.
 * @param {string} time
 */
export const moment = (time) => h("time", "", MOMENT.format(new Date(time)));

export function refreshAges() {
  for (const element of document.querySelectorAll("time.age")) {
    if (element instanceof HTMLTimeElement) setText(element, ago(element.dateTime));
  }
}
