// The open conversation: finding its row, and drawing its header.

/** @import { Route } from "../core/route.js" */
/** @import { Row } from "../types.js" */
import { causeOf, get, hasCode } from "../core/api.js";
import { byId, fill, h, setText } from "../ui/dom.js";
import { linkToRequests, summaryOf } from "./summary.js";
import { focusRow } from "../list/list.js";
import { amend, linkTo, retreat, route as currentRoute } from "../core/route.js";
import { changed, findRow, store } from "../core/store.js";
import { closeView, drawView, isShowing } from "./tab-panel.js";
import { requestsOf, sentence, stateOf, titleOf } from "../ui/labels.js";

const TABS = ["requests", "transcript", "terminal", "details"];
const section = byId("conversation", HTMLElement);
const title = byId("title", HTMLElement);
const summary = byId("summary", HTMLElement);
const asking = byId("asking", HTMLElement);
const tabs = byId("tabs", HTMLElement);

let target = "";
let lookup = { key: "", problem: "" };

/**
 * The stream leaves ended rows out, and a link may hold a path or a short id.
 * @param {string} wanted
 */
async function lookUp(wanted) {
  const key = `${store.snapshots} ${wanted}`;
  if (key === lookup.key || store.link !== "live") return;
  const own = (lookup = { key, problem: "" });
  try {
    /** @type {{ conversation: Row }} */
    const { conversation } = await get(`conversations/${encodeURIComponent(wanted)}`, {});
    if (own !== lookup) return;
    lookup = { key: "", problem: "" };
    if (store.link !== "live") return;
    if (!store.rows.has(conversation.id)) store.rows.set(conversation.id, conversation);
    if (currentRoute().c === wanted) amend({ c: conversation.id });
  } catch (error) {
    own.problem = hasCode(error, "not_found") ? "This conversation is not known here, or has expired" : causeOf(error);
  }
  changed();
}

/**
 * @param {Row} row
 * @param {Route} route
 */
function firstTab(row, route) {
  if (row.requests.length > 0 && !route.at) return "requests";
  return row.views.transcript.available || !row.views.terminal.available ? "transcript" : "terminal";
}

/**
 * @param {Row} row
 * @param {Route} route
 */
function drawRow(row, route) {
  const tab = TABS.includes(route.view) ? route.view : firstTab(row, route);
  // Written down, so that the tab does not change under the reader when a view comes or goes.
  if (row.id !== route.c || tab !== route.view) amend({ c: row.id, view: tab });
  target = row.id;
  section.className = stateOf(row);
  setText(title, titleOf(row));
  fill(summary, ...summaryOf(row));
  fill(asking, tab !== "requests" && linkToRequests(row));
  for (const name of TABS) {
    const link = byId(`tab-${name}`, HTMLAnchorElement);
    link.href = linkTo({ view: name });
    link.dataset.tab = name;
    link.ariaCurrent = name === tab ? "page" : null;
  }
  const waiting = requestsOf(row).length;
  const requestsTab = byId("tab-requests", HTMLAnchorElement);
  requestsTab.hidden = waiting === 0 && tab !== "requests";
  setText(requestsTab, `Requests (${waiting})`);
  tabs.hidden = false;
  drawView(tab, row, route);
}

/** @param {string} wanted */
function drawMissing(wanted) {
  lookUp(wanted);
  // A new snapshot drops an ended row for a moment, which must not cost the reader their place.
  if (!lookup.problem && isShowing(wanted)) return;
  closeView();
  section.className = "";
  tabs.hidden = true;
  fill(asking);
  setText(title, lookup.problem ? "Cannot open this conversation" : "Loading…");
  fill(summary, lookup.problem && h("p", "", sentence(lookup.problem)));
}

export const closeConversation = () => retreat({ c: "", view: "", at: "" });

/** @param {Route} route */
export function drawConversation(route) {
  const previous = target;
  const wanted = (target = store.link === "signed_out" ? "" : route.c);
  section.hidden = !wanted;
  document.body.classList.toggle("reading", Boolean(wanted));
  if (!wanted) {
    closeView();
    fill(summary);
    fill(asking);
    setText(title, "");
    if (previous) focusRow(previous);
    return;
  }
  const row = findRow(wanted);
  byId("back", HTMLAnchorElement).href = linkTo({ c: "", view: "", at: "" });
  if (row) drawRow(row, route);
  else drawMissing(wanted);
  if (wanted !== previous) title.focus();
}

// Tabs add no history, and the arrow takes a step away, so that the back button leads from here to the list and on.
section.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("#back, [data-tab]");
  if (!(link instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.tab) amend({ view: link.dataset.tab });
  else closeConversation();
});
