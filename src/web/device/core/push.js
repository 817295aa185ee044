// This browser's subscription to its push service.

import { callDevice, self } from "./api.js";
import { needsInstalling } from "./platform.js";

/** Why this browser cannot get pushes, or empty. */
export function pushObstacle() {
  if (!isSecureContext) return "Notifications need HTTPS. Pair through an https address.";
  if (needsInstalling) {
    return "On an iPhone or iPad only the installed app gets notifications, from iOS 16.4. Tap Share and Add to Home Screen, open that app, and pair it with a new code.";
  }
  if (!("PushManager" in window && "Notification" in window)) return "This browser cannot get notifications.";
  return Notification.permission === "denied"
    ? "Notifications are blocked in the browser's settings for this site."
    : "";
}

export async function subscription() {
  const registration = await navigator.serviceWorker?.getRegistration();
  return (await registration?.pushManager?.getSubscription()) ?? null;
}

/** A failure does no harm: the sidecar sends nothing to an endpoint that it has forgotten. */
export const dropSubscription = () =>
  subscription()
    .then((old) => old?.unsubscribe())
    .catch(() => {});

/** Must be called from a tap. */
export async function subscribe() {
  if (self.state?.push.public_key === "")
    throw new Error("the key for notifications is unusable; run herdr-spyglass status");
  if ((await Notification.requestPermission()) !== "granted") throw new Error("notifications were not allowed");
  await navigator.serviceWorker.register("worker.js");
  const { pushManager } = await navigator.serviceWorker.ready;
  // The old one may be dead, or for another key.
  await dropSubscription();
  const options = { userVisibleOnly: true, applicationServerKey: self.state?.push.public_key };
  const { endpoint, keys } = (await pushManager.subscribe(options)).toJSON();
  await callDevice("push.subscribe", { endpoint, keys });
}

export async function unsubscribe() {
  await callDevice("push.unsubscribe");
  await dropSubscription();
}
