// Manages this browser's subscription to its push service.

import { registerWorker } from "../../core/offline.js";
import { load, loadJson, save } from "../../core/storage.js";
import { notifyChange, watch } from "../../core/store.js";
import { callDevice, DEVICE_KEY } from "./api.js";
import { needsInstalling } from "./platform.js";
import { state } from "./store.js";

/** This holds the settings of the last pairing, until the new one has taken them over. */
const CARRIED_SETTINGS = "device.push";
/** With these the push service says that it no longer knows a subscription. */
const GONE_STATUSES = [404, 410];

/** @param {() => Promise<void>} change Only one runs at a time, in all tabs. */
const exclusively = async (change) => await navigator.locks.request("spyglass push", change);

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

async function getSubscription() {
  const registration = await navigator.serviceWorker?.getRegistration();
  return registration?.pushManager?.getSubscription();
}

/** A failure does no harm, since the sidecar sends nothing to an endpoint that it has forgotten. */
export const dropSubscription = () =>
  getSubscription()
    .then((old) => old?.unsubscribe())
    .catch(() => {});

async function subscribeAnew() {
  const { pushManager } = await registerWorker();
  // The old subscription may be dead, or for another key.
  await dropSubscription();
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: state.deviceInfo?.push.public_key });
}

/** @param {PushSubscription} subscription */
async function register(subscription) {
  const { endpoint, keys } = subscription.toJSON();
  await callDevice("push.subscribe", { endpoint, keys, page_url: new URL(".", location.href).href });
  save(CARRIED_SETTINGS, null);
  state.isPushLost = false;
}

/** A browser asks for permission only if this is called from a tap. */
export async function enablePush() {
  if (state.deviceInfo?.push.public_key === "") throw new Error("the sidecar's key for notifications is damaged");
  if ((await Notification.requestPermission()) !== "granted") throw new Error("notifications were not allowed");
  await exclusively(async () => register(await subscribeAnew()));
}

export const disablePush = () =>
  exclusively(async () => {
    await callDevice("push.unsubscribe");
    save(CARRIED_SETTINGS, null);
    await dropSubscription();
  });

/** A device that is paired again is a new one to the sidecar. */
export function carryOverPushSettings() {
  const { endpoint, muted, hide_content } = state.deviceInfo?.push ?? {};
  if (endpoint) save(CARRIED_SETTINGS, JSON.stringify({ muted, hide_content }));
}

/** A browser may replace or drop its subscription at any time, and tells the sidecar nothing. */
async function renewSubscription() {
  const carried = loadJson(CARRIED_SETTINGS);
  // The settings go first, so that no push can show content that was to be hidden.
  await (carried ? callDevice("push.set", carried) : callDevice("device.get"));
  const push = state.deviceInfo?.push;
  const isGone = !push?.endpoint && GONE_STATUSES.includes(push?.last_refusal?.status ?? 0);
  if (!push?.endpoint && !carried && !isGone) return;
  let subscription = null;
  if (Notification.permission === "granted") {
    // Safari may subscribe only during a tap. A notice then asks for one.
    subscription = (!isGone && (await getSubscription())) || (await subscribeAnew().catch(() => null));
  }
  state.isPushLost = !subscription;
  if (subscription) await register(subscription);
  notifyChange();
}

export function trackSubscription() {
  const renew = () => {
    const isPossible = isSecureContext && "Notification" in window && load(DEVICE_KEY) && !document.hidden;
    // It is tried again when the page is next in contact or in view.
    if (isPossible) exclusively(renewSubscription).catch(() => {});
  };
  watch(() => state.snapshotCount, renew);
  document.addEventListener("visibilitychange", renew);
}

/** Returns whether the push service took it. */
export async function sendTestPush() {
  const before = state.deviceInfo?.push.last_refusal?.at;
  await callDevice("push.test");
  const after = state.deviceInfo?.push.last_refusal?.at;
  return !after || after === before;
}
