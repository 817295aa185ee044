// When the page comes into view, opens the link of the notification that was tapped, and clears the others.

import { openNotificationLink } from "../../app.js";
import { findRow } from "../../core/rows.js";
import { subscribe } from "../../core/store.js";
import { state } from "./store.js";

/** @typedef {{ link: string, tag: string, isTapped: boolean }} StoredLink */

/** @param {ServiceWorkerRegistration} registration Returns what worker.js has stored, with the newest first. */
async function takeStoredLinks({ scope }) {
  const cache = await caches.open(`spyglass-links ${scope}`);
  /** @type {StoredLink[]} */
  const links = [];
  for (const key of await cache.keys()) {
    const stored = await (await cache.match(key))?.json();
    if ((await cache.delete(key)) && stored) links.unshift(stored);
  }
  return links;
}

/** @param {string} link */
function isStillWaiting(link) {
  const params = new URLSearchParams(link);
  const row = findRow(params.get("c") ?? "");
  const id = params.get("request");
  return id ? row?.requests.some((request) => request.id === id) : row?.status === "blocked";
}

export function trackNotifications() {
  /** @type {string[]} These notifications went without a word to the worker, so one may have been tapped. */
  let vanished = [];
  const openVanished = () => {
    if (state.connection !== "live") return;
    const link = vanished.find(isStillWaiting);
    vanished = [];
    if (link) openNotificationLink(link);
  };
  /** @param {boolean} isLinkOpen The worker has delivered the link itself, and it must not be opened again. */
  const handleView = async (isLinkOpen) => {
    const registration = await navigator.serviceWorker?.getRegistration();
    if (document.hidden || !registration) return;
    const shown = (await registration.getNotifications?.()) ?? [];
    const links = await takeStoredLinks(registration).catch(() => []);
    for (const notification of shown) notification.close();
    if (isLinkOpen) return;
    const tapped = links.find(({ isTapped }) => isTapped);
    const gone = links.filter(({ tag }) => !shown.some((notification) => notification.tag === tag));
    vanished = tapped ? [] : gone.map(({ link }) => link);
    if (tapped) openNotificationLink(tapped.link);
    openVanished();
  };
  subscribe(openVanished);
  document.addEventListener("visibilitychange", () => handleView(false));
  navigator.serviceWorker?.addEventListener("message", () => handleView(true));
  handleView(false);
}
