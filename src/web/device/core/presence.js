// Coming and going: links, whether we are paired, and telling the sidecar while someone looks.

import { connect } from "../../core/connection.js";
import { amend } from "../../core/route.js";
import { load } from "../../core/storage.js";
import { store } from "../../core/store.js";
import { showRequest } from "../requests/cards.js";
import { callDevice, KEY } from "./api.js";
import { onDemand, openSheet } from "../ui/controls.js";

/** The sidecar holds pushes back for 25 s after each. */
const LOOKING_MS = 10_000;
const pairing = onDemand(() => import("../pairing/pairing.js"));
let code = "";
let greeted = 0;

/** Takes what a pairing link or a notification put in the address. Neither sends anything. */
export function takeLink() {
  const params = new URLSearchParams(location.hash.slice(1));
  code = params.get("pair") ?? code;
  if (params.has("request")) showRequest(params.get("request") ?? "");
  if (params.has("settings")) openSheet("settings");
  if (["pair", "request", "settings", "token"].some((name) => params.has(name))) amend({});
  return false;
}

export function drawEntrance() {
  if (store.link === "live" && greeted !== store.snapshots) {
    greeted = store.snapshots;
    sayLooking();
  }
  const view = code || store.link === "signed_out" ? pairing.get() : pairing.module;
  view?.drawPairing(code);
  if (view) code = "";
}

function sayLooking() {
  if (load(KEY)) callDevice("device.get", { looking: !document.hidden }).catch(() => {});
}

/** The page now shows whatever they were about. */
async function clearNotifications() {
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const notification of (await registration?.getNotifications?.()) ?? []) notification.close();
}

setInterval(() => document.hidden || sayLooking(), LOOKING_MS);
document.addEventListener("visibilitychange", () => {
  sayLooking();
  if (!document.hidden) clearNotifications();
});
addEventListener("storage", (event) => {
  if (event.key === `spyglass.${KEY}`) connect();
});
navigator.serviceWorker?.addEventListener("message", ({ data }) => {
  for (const sheet of document.querySelectorAll("dialog")) sheet.close();
  location.hash = data;
});
// Settings says so if this fails, when notifications are turned on.
navigator.serviceWorker?.register("worker.js").catch(() => {});
if (!document.hidden) clearNotifications();
