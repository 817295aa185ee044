// Shows each push, and opens what it is about. It caches nothing, since an old page must not pass for a live one.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** An installed app has no reload button, so this tries again by itself. */
const UNREACHABLE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<meta name="viewport" content="width=device-width"><title>Spyglass: not connected</title>
<body style="font: 1rem system-ui; margin: 35vh 2rem; text-align: center"><h1>Not connected</h1>
<p>Spyglass cannot be reached. Trying again…</p><script>setTimeout(() => location.reload(), 3000)</script>`;

/** @param {?PushMessageData} data */
function fieldsOf(data) {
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

/** @param {string} link */
async function show(link) {
  const [page] = await scope.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return scope.clients.openWindow(`./#${link}`);
  page.postMessage(link);
  return page.focus();
}

// iOS ends a subscription whose pushes show nothing. There are no buttons: a notification may cut what it shows.
scope.addEventListener("push", (event) => {
  const push = fieldsOf(event.data);
  const { title, body = "Open it to see what is new.", tag } = push;
  const options = { body, tag, data: linkFor(push), icon: "device/icons/192.png" };
  event.waitUntil(scope.registration.showNotification(title || "Spyglass", options));
});

scope.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data ?? ""));
});

scope.addEventListener("install", () => scope.skipWaiting());

scope.addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate") return;
  const unreachable = () => new Response(UNREACHABLE, { status: 503, headers: { "content-type": "text/html" } });
  event.respondWith(fetch(event.request).catch(unreachable));
});
