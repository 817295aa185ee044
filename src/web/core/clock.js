// Measures time by the sidecar's clock.

import { state } from "./store.js";

/** Returns a function that gives the milliseconds since this call, counting time spent asleep. */
export function stopwatch() {
  // The monotonic clock stops during sleep, and the wall clock can be set back.
  const monotonic = performance.now();
  const wall = Date.now();
  return () => Math.max(performance.now() - monotonic, Date.now() - wall);
}

/** @param {string} time */
export function setClock(time) {
  const start = Date.parse(time);
  const elapsed = stopwatch();
  state.sidecarTime = () => start + elapsed();
}

/** @param {string} time */
export const secondsSince = (time) => Math.max(0, Math.floor((state.sidecarTime() - Date.parse(time)) / 1000));
