// Telling the user that an agent waits: in the title, to a screen reader, and by notification if asked.

/** @import { Row } from "../types.js" */
import { byId, inert, setText } from "../ui/dom.js";
import { load, save } from "../core/storage.js";
import { slots } from "../slots.js";
import { changed, store } from "../core/store.js";
import { isWaiting } from "./waiting.js";
import { titleOf, waitOf } from "../ui/labels.js";

const toggle = byId("notify", HTMLButtonElement);
const problem = byId("notify-problem", HTMLElement);
const announcer = byId("announcer", HTMLElement);
const canNotify = "Notification" in window && "serviceWorker" in navigator;
/** @type {?Set<string>} The rows that the user knows to be blocked. Null until the first snapshot. */
let told = null;

// The permission comes last, since reading it is a call to another process.
const isOn = () => canNotify && load("notify") !== null && Notification.permission === "granted";

/** Android shows notifications only through a service worker. */
async function worker() {
  await navigator.serviceWorker.register("worker.js");
  return navigator.serviceWorker.ready;
}

/** @param {Row} row */
async function notify(row) {
  const wait = waitOf(row);
  const body = inert([wait?.label, wait?.text].filter(Boolean).join(": ") || `${row.provider} is blocked`);
  try {
    await (await worker()).showNotification(inert(`Needs you: ${titleOf(row)}`), { body, tag: row.id });
  } catch {
    setText(problem, "This browser could not show a notification.");
  }
}

/**
 * A question mark says that the count may be out of date.
 * @param {number} waiting
 * @param {number} confirmed
 */
function drawTitle(waiting, confirmed) {
  const isLost = store.link === "lost";
  const count = `${waiting || ""}${isLost || confirmed < waiting ? "?" : ""}`;
  const title = `${count && `(${count}) `}Spyglass${isLost ? ": not connected" : ""}`;
  if (document.title !== title) document.title = title;
}

export function drawAttention() {
  const rows = [...store.rows.values()];
  const blocked = rows.filter((row) => row.status === "blocked");
  drawTitle(rows.filter(isWaiting).length, blocked.length);
  toggle.ariaPressed = String(isOn());
  if (store.link === "signed_out") setText(announcer, "");
  if (store.link !== "live") return;
  const known = told;
  const fresh = known ? blocked.filter((row) => ![row.id, ...row.aliases].some((id) => known.has(id))) : [];
  // A row that is out of contact for a while is no news when it returns.
  const waiting = rows.filter((row) => row.status === "unknown" && known?.has(row.id));
  told = new Set([...blocked, ...waiting].map((row) => row.id));
  if (fresh.length > 0) setText(announcer, `Needs you: ${fresh.map(titleOf).join(", ")}`);
  else if (told.size !== known?.size) setText(announcer, "");
  if (isOn() && !slots.hasPush) fresh.forEach(notify);
}

async function turnOn() {
  if (!canNotify) return "Notifications need HTTPS or localhost, and on an iPhone the page on the home screen.";
  if ((await Notification.requestPermission()) !== "granted") return "The browser does not allow notifications here.";
  save("notify", "1");
  // Registered now, while the sidecar is known to be in reach.
  return worker().then(
    () => "Only while this page is open and awake.",
    () => "This browser could not set up notifications.",
  );
}

toggle.addEventListener("click", async () => {
  setText(problem, "");
  if (isOn()) save("notify", null);
  else setText(problem, await turnOn());
  changed();
});

navigator.serviceWorker?.addEventListener("message", ({ data }) => {
  if (!slots.hasPush) location.hash = String(new URLSearchParams({ c: data }));
});
navigator.serviceWorker?.startMessages();
