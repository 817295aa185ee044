// Starts the page, and renders its components whenever the store changes.

import { connection } from "./core/connection.js";
import { registerWorker, reloadIfUpgraded } from "./core/offline.js";
import { NOTHING_OPEN, parseRoute, recordHistoryStep, returnToRoute, syncRoute } from "./core/route.js";
import { notifyChange, state, subscribe, watch } from "./core/store.js";
import { showsEnded } from "./list/filters.js";
import { byId, closeDialogs, setText } from "./ui/dom.js";
import { refreshAges } from "./ui/time.js";

/** @typedef {{ render(state: State): void }} Component */

/** @param {Component[]} components */
function render(components) {
  const focused = document.activeElement;
  const lost = `Not connected: ${state.connectionProblem}. Nothing here is current. Trying again…`;
  setText(byId("banner"), state.connection === "lost" ? lost : "");
  byId("app").hidden = state.connection === "signed_out";
  if (state.connection === "signed_out") closeDialogs();
  for (const component of components) component.render(state);
  // A row loses the focus when it moves to another place in the list.
  if (focused instanceof HTMLElement && focused !== document.body && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  if (event.target instanceof Element && event.target.closest("input, select, textarea, dialog")) return;
  if (event.key === "Escape") returnToRoute(NOTHING_OPEN);
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("q").focus();
  }
}

/** @param {string} link One tap may be reported twice, which must not add two steps for the back button. */
export function openNotificationLink(link) {
  closeDialogs();
  if (new URLSearchParams(link).get("c") === parseRoute().c) location.replace(`#${link}`);
  else location.hash = link;
}

/**
 * @param {object} app
 * @param {string} app.credentialName The bearer is stored under this name.
 * @param {() => void} app.handleLink It takes from the address whatever is not part of the route, such as a token.
 * @param {Component[]} app.components They are rendered in this order.
 */
export function startApp({ credentialName, handleLink, components }) {
  state.credential.name = credentialName;
  state.route = parseRoute();
  recordHistoryStep();
  subscribe(() => connection.setWantsEnded(showsEnded(state.route)));
  subscribe(() => render(components));
  watch(() => state.connection, reloadIfUpgraded);

  addEventListener("popstate", recordHistoryStep);
  addEventListener("hashchange", () => {
    handleLink();
    syncRoute();
  });
  addEventListener("keydown", handleShortcut);
  setInterval(refreshAges, 1000);

  // The worker sends the link of a notification that was tapped.
  navigator.serviceWorker?.addEventListener("message", ({ data }) => openNotificationLink(data));
  navigator.serviceWorker?.startMessages();
  // The page works without a worker. A failure is reported when notifications are turned on.
  registerWorker().catch(() => {});

  connection.setWantsEnded(showsEnded(state.route));
  handleLink();
  if (!connection.isTrying) connection.open();
  // The first render waits for a quick answer, so that the list does not flash before the sign-in screen.
  setTimeout(notifyChange, 500);
}
