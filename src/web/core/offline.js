// The page's half of working offline. worker.js is the other half.

import { hasCode, readError } from "./api.js";
import { state } from "./store.js";

/** Browsers offer a service worker only over HTTPS and on localhost. */
export async function registerWorker() {
  await navigator.serviceWorker.register("worker.js");
  return navigator.serviceWorker.ready;
}

/** A page that outlived an upgrade, or came from the cache, may be old, and an installed app has no reload button. */
export async function reloadIfUpgraded() {
  if (state.connection === "lost") return;
  // This module's address holds the page's version. The query keeps the worker from answering out of its cache.
  const response = await fetch(`${import.meta.url}?current`).catch(() => null);
  if (response?.status === 404 && hasCode(await readError(response), "unknown_method")) location.reload();
}
