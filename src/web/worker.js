// Opens the conversation of a notification. It caches nothing, since an old page must not pass for a live one.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** @param {string} id */
async function show(id) {
  const [page] = await scope.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return scope.clients.openWindow(`./#${new URLSearchParams({ c: id })}`);
  page.postMessage(id);
  return page.focus();
}

scope.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.tag));
});
