// The service worker caches the page's files, and shows notifications. It never caches data, which must be current.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

// src/server/page.rs writes the version and the files' paths here, so an upgrade installs a new worker.
const VERSION = "{{version}}";
const FILES = "{{files}}".split(" ").map((path) => new URL(path, location.href).href);
const ON_DEMAND_FILES = "{{on_demand}}".split(" ").map((path) => new URL(path, location.href).href);
const CACHE_PREFIX = `spyglass ${worker.registration.scope} `;
const CACHE = CACHE_PREFIX + VERSION;
/** device/core/notifications.js reads the links of notifications from here. They hold only ids. */
const LINKS = `spyglass-links ${worker.registration.scope}`;
/** While the sidecar is down, a proxy answers with this status or a higher one. Each tunnel has its own. */
const SERVER_ERROR = 500;
/** A dead tunnel may never answer. */
const NAVIGATION_TIMEOUT_MS = 5000;

/** If any file fails, this worker is not installed, and so its cache is never used half full. */
async function cacheFiles() {
  const cache = await caches.open(CACHE);
  // A proxy may redirect to its sign-in page, which must not be cached in place of a file.
  await cache.addAll(FILES.map((url) => new Request(url, { redirect: "error" })));
  await worker.skipWaiting();
}

async function deleteOldCaches() {
  const old = (await caches.keys()).filter((name) => name.startsWith(CACHE_PREFIX) && name !== CACHE);
  await Promise.all(old.map((name) => caches.delete(name)));
}

/** @param {Request} request The network comes first, so that an upgrade, or a proxy's sign-in page, is seen at once. */
async function loadPage(request) {
  const fresh = fetch(request);
  /** @type {Promise<null>} */
  const timeout = new Promise((resolve) => setTimeout(resolve, NAVIGATION_TIMEOUT_MS, null));
  const response = await Promise.race([fresh, timeout]).catch(() => null);
  if (response && response.status < SERVER_ERROR) return response;
  return (await caches.match(`${VERSION}/index.html`, { cacheName: CACHE })) ?? fresh;
}

/** @param {Request} request */
async function loadFile(request) {
  return (await caches.match(request.url, { cacheName: CACHE })) ?? fetch(request);
}

/** @param {Request} request */
async function loadAndCacheFile(request) {
  const cached = await caches.match(request.url, { cacheName: CACHE });
  if (cached) return cached;
  const response = await fetch(request.url, { redirect: "error" });
  try {
    if (response.ok) await (await caches.open(CACHE)).put(request.url, response.clone());
  } catch {
    // The file is still of use when there is no room to keep it.
  }
  return response;
}

/** @param {?PushMessageData} data */
function parsePush(data) {
  try {
    return Object.fromEntries(Object.entries(data?.json()).filter(([, value]) => typeof value === "string"));
  } catch {
    return {};
  }
}

/** @param {Record<string, string>} push */
function linkFor({ kind, conversation_id: c, request_id: request }) {
  if (kind === "paired") return "settings";
  if (!c) return "";
  return String(new URLSearchParams(request ? { c, request } : { c }));
}

/**
 * On iOS a page that is still starting misses the message about a tap, and the worker may miss the tap itself.
 * @param {{ link: string, tag: string, isTapped: boolean }} stored
 */
async function storeLink(stored) {
  try {
    const cache = await caches.open(LINKS);
    await cache.put(`link/${encodeURIComponent(stored.tag)}`, new Response(JSON.stringify(stored)));
  } catch {
    // A tap usually works without it.
  }
}

/** @param {string} tag */
async function forgetLink(tag) {
  const cache = await caches.open(LINKS);
  await cache.delete(`link/${encodeURIComponent(tag)}`);
}

/** @param {Notification} notification */
async function openLink({ data, tag }) {
  const link = data ?? "";
  await storeLink({ link, tag, isTapped: true });
  const [page] = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return worker.clients.openWindow(`./#${link}`);
  page.postMessage(link);
  return page.focus();
}

worker.addEventListener("install", (event) => event.waitUntil(cacheFiles()));
worker.addEventListener("activate", (event) => event.waitUntil(deleteOldCaches()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET") return;
  const isPage = request.mode === "navigate" && request.url.split(/[?#]/)[0] === worker.registration.scope;
  if (isPage) event.respondWith(loadPage(request));
  else if (FILES.includes(request.url)) event.respondWith(loadFile(request));
  else if (ON_DEMAND_FILES.includes(request.url)) event.respondWith(loadAndCacheFile(request));
});

// iOS ends a subscription whose pushes show nothing. There are no buttons, since a notification may cut its text.
worker.addEventListener("push", (event) => {
  const push = parsePush(event.data);
  const { title, body = "Open it to see what is new.", tag } = push;
  const link = linkFor(push);
  // Without `renotify`, a notification that replaces one with the same tag makes no sound.
  const options = { body, tag, renotify: Boolean(tag), data: link, icon: "device/icons/192.png" };
  const showing = worker.registration.showNotification(title || "Spyglass", options);
  event.waitUntil(showing.then(() => (tag ? storeLink({ link, tag, isTapped: false }) : undefined)));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openLink(event.notification));
});

worker.addEventListener("notificationclose", (event) => event.waitUntil(forgetLink(event.notification.tag)));
