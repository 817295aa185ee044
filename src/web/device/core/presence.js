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

/** A visible page shows whatever the notifications were about. */
async function clearNotifications() {
  if (document.hidden) return;
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const notification of (await registration?.getNotifications?.()) ?? []) notification.close();
}

export function trackPresence() {
  watch(() => state.snapshotCount, reportPresence);
  setInterval(() => {
    if (!document.hidden) reportPresence();
  }, REPORT_INTERVAL_MS);
  document.addEventListener("visibilitychange", reportPresence);
  document.addEventListener("visibilitychange", clearNotifications);
  clearNotifications();
}
