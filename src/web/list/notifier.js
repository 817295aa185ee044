// The readers' "Notify me" button, whose notifications come from the open page. A device gets pushes instead.

import { registerWorker } from "../core/offline.js";
import { load, save } from "../core/storage.js";
import { notifyChange } from "../core/store.js";
import { byId, setText } from "../ui/dom.js";
import { previewRequests, titleOf } from "../ui/labels.js";
import { inert } from "../ui/text.js";

const canNotify = "Notification" in window && "serviceWorker" in navigator;

// The permission comes last, since reading it is a call to another process.
const isOn = () => canNotify && load("notify") !== null && Notification.permission === "granted";

/** Returns what to tell the user. */
async function turnOn() {
  if (!canNotify) return "Notifications need HTTPS or localhost, and on an iPhone the page on the home screen.";
  if ((await Notification.requestPermission()) !== "granted") return "The browser does not allow notifications here.";
  save("notify", "1");
  return registerWorker().then(
    () => "Only while this page is open and awake.",
    () => "This browser could not set up notifications.",
  );
}

export class Notifier {
  #toggle = byId("notify");
  #message = byId("notify-problem");

  constructor() {
    this.#toggle.hidden = false;
    this.#toggle.addEventListener("click", async () => {
      setText(this.#message, "");
      if (isOn()) save("notify", null);
      else setText(this.#message, await turnOn());
      notifyChange();
    });
  }

  render() {
    this.#toggle.ariaPressed = String(isOn());
  }

  /** @param {Row} row */
  async notify(row) {
    if (!isOn()) return;
    const preview = previewRequests(row);
    const body = inert([preview?.label, preview?.text].filter(Boolean).join(": ") || `${row.provider} is blocked`);
    const options = { body, tag: row.id, renotify: true, data: String(new URLSearchParams({ c: row.id })) };
    try {
      // Android shows notifications only through a service worker.
      const registration = await registerWorker();
      await registration.showNotification(inert(`Needs you: ${titleOf(row)}`), options);
    } catch {
      setText(this.#message, "This browser could not show a notification.");
    }
  }
}
