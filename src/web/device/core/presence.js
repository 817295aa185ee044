// Tells the sidecar while someone is looking at the page, so that it sends no push meanwhile.

import { load } from "../../core/storage.js";
import { watch } from "../../core/store.js";
import { callDevice, DEVICE_KEY } from "./api.js";
import { state } from "./store.js";

/** The sidecar holds pushes back for 25 s after each report. */
const REPORT_INTERVAL_MS = 10_000;

/** A report that fails needs no retry, since the next one follows soon. */
function reportPresence() {
  if (load(DEVICE_KEY)) callDevice("device.get", { looking: !document.hidden }).catch(() => {});
}

export function trackPresence() {
  watch(() => state.snapshotCount, reportPresence);
  setInterval(() => {
    if (!document.hidden) reportPresence();
  }, REPORT_INTERVAL_MS);
  document.addEventListener("visibilitychange", reportPresence);
}
