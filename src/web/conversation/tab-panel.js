// The open conversation's chosen tab. A tab that holds a reader's place is kept while others are shown.

/** @import { Route } from "../core/route.js" */
/** @import { Row, View } from "../types.js" */
import { button, byId, h } from "../ui/dom.js";
import { detailsView } from "./summary.js";
import { requestsView } from "../ui/request.js";
import { slots } from "../slots.js";
import { changed, store } from "../core/store.js";

/** Each holds every entry that it has loaded. */
const MOST_KEPT = 10;
const body = byId("view", HTMLElement);

/** @typedef {{ key: string, view: View, elements: Element[] }} Tab */

/** @type {?Tab} */
let open = null;
/** @type {Tab[]} The one that was left last comes first. */
let kept = [];
/** @type {typeof import("../readers.js") | "not asked for" | "loading" | "failed"} */
let readers = "not asked for";

async function loadReaders() {
  readers = "loading";
  readers = await import("../readers.js").catch(() => /** @type {const} */ ("failed"));
  changed();
}

/** @returns {View} */
function waitingView() {
  const text = readers === "failed" ? "This part of the page could not be loaded." : "Loading…";
  // A browser does not fetch a module again once it has failed.
  const reload = readers === "failed" && button("Reload", () => location.reload());
  body.replaceChildren(h("div", "empty", h("p", "edge", text), reload));
  return { update() {} };
}

/**
 * @param {string} tab
 * @param {Row} row
 * @param {Route} route
 * @returns {View}
 */
function viewFor(tab, row, route) {
  if (tab === "requests") return (slots.requestsView ?? requestsView)(body);
  if (tab === "details") return detailsView(body);
  if (typeof readers === "string") return waitingView();
  return tab === "terminal" ? new readers.TerminalView(body, row) : new readers.TranscriptView(body, row, route);
}

export function closeView() {
  open?.view.close?.();
  if (open?.view.show) kept = [open, ...kept].slice(0, MOST_KEPT);
  if (store.link === "signed_out") kept = [];
  open = null;
  body.replaceChildren();
}

export const showLatest = () => open?.view.toEnd?.();

/** @param {string} id */
export const isShowing = (id) => Boolean(open?.key.startsWith(`${id} `));

/**
 * @param {string} tab
 * @param {Row} row
 * @param {Route} route
 */
export function drawView(tab, row, route) {
  if (readers === "not asked for" && store.link === "live") loadReaders();
  const isWaiting = typeof readers === "string" && (tab === "transcript" || tab === "terminal");
  const key = `${row.id} ${tab} ${isWaiting ? readers : route.at}`;
  if (open?.key !== key) {
    const known = kept.find((it) => it.key === key);
    kept = kept.filter((it) => it !== known);
    closeView();
    body.scrollTop = 0;
    open = known ?? { key, view: viewFor(tab, row, route), elements: [...body.children] };
    if (known) body.replaceChildren(...known.elements);
    open.view.show?.();
  }
  open.view.update(row);
}
