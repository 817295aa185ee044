// Manages this browser's subscription to its push service.

import { registerWorker } from "../../core/offline.js";
import { callDevice } from "./api.js";
import { needsInstalling } from "./platform.js";
import { state } from "./store.js";

/** Returns an empty string if this browser can get pushes. */
export function whyNoPush() {
  if (!isSecureContext) return "Notifications need HTTPS. Pair through an https address.";
  if (needsInstalling) {
    return "On an iPhone or iPad only the installed app gets notifications, from iOS 16.4. Tap Share and Add to Home Screen, open that app, and pair it with a new code.";
  }
  if (!("PushManager" in window && "Notification" in window)) return "This browser cannot get notifications.";
  if (Notification.permission === "denied") return "Notifications are blocked in the browser's settings for this site.";
  return "";
}

export async function getSubscription() {
  const registration = await navigator.serviceWorker?.getRegistration();
  return registration?.pushManager?.getSubscription();
}

/** A failure does no harm, since the sidecar sends nothing to an endpoint that it has forgotten. */
export const dropSubscription = () =>
  getSubscription()
    .then((old) => old?.unsubscribe())
    .catch(() => {});

/** A browser asks for permission only if this is called from a tap. */
export async function enablePush() {
  const applicationServerKey = state.deviceInfo?.push.public_key;
  if (applicationServerKey === "") throw new Error("the key for notifications is unusable; run herdr-spyglass status");
  if ((await Notification.requestPermission()) !== "granted") throw new Error("notifications were not allowed");
  const { pushManager } = await registerWorker();
  // The old subscription may be dead, or for another key.
  await dropSubscription();
  const { endpoint, keys } = (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey })).toJSON();
  await callDevice("push.subscribe", { endpoint, keys });
}

export async function disablePush() {
  await callDevice("push.unsubscribe");
  await dropSubscription();
}

/** Returns whether the push service took it. */
export async function sendTestPush() {
  const before = state.deviceInfo?.push.last_refusal?.at;
  await callDevice("push.test");
  const after = state.deviceInfo?.push.last_refusal?.at;
  return !after || after === before;
}
