// Shows times.

import { secondsSince } from "../core/clock.js";
import { h, setText } from "./dom.js";

const FORMAT = new Intl.DateTimeFormat([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {string} time */
function formatAge(time) {
  const seconds = secondsSince(time);
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

/** @param {string} start */
function formatDuration(start) {
  const seconds = secondsSince(start);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} start It is shown as "2 min 5 s", which `refreshAges` keeps true. */
export const duration = (start) => h("time", { className: "duration", dateTime: start }, formatDuration(start));

/** @param {string} time It is shown as "12 s ago", which `refreshAges` keeps true. */
export const age = (time) => h("time", { className: "age", dateTime: time }, formatAge(time));

/** @param {string} time It is shown as "Dec 26, 8:52 AM", in the reader's language and time zone. */
export const formatTime = (time) => FORMAT.format(new Date(time));

/** @param {string} time */
export const timestamp = (time) => h("time", "", formatTime(time));

export function refreshAges() {
  if (document.hidden) return;
  for (const element of document.querySelectorAll("time.age, time.duration")) {
    const format = element.matches(".age") ? formatAge : formatDuration;
    if (element instanceof HTMLTimeElement) setText(element, format(element.dateTime));
  }
}
