// The open conversation: finding its row, and showing the chosen tab.

/** @import { Route } from "./route.js" */
/** @import { Row, View } from "./types.js" */
import { causeOf, get, hasCode } from "./api.js";
import { byId, fill, h, setText } from "./dom.js";
import { detailsView, summaryOf } from "./facts.js";
import { focusRow } from "./list.js";
import { amend, linkTo, route as currentRoute } from "./route.js";
import { changed, findRow, store } from "./store.js";
import { TerminalView } from "./terminal.js";
import { TranscriptView } from "./transcript.js";
import { sentence, stateOf, titleOf } from "./words.js";

const TABS = ["transcript", "terminal", "details"];
const section = byId("conversation", HTMLElement);
const title = byId("title", HTMLElement);
const summary = byId("summary", HTMLElement);
const tabs = byId("tabs", HTMLElement);
const body = byId("view", HTMLElement);

/** @type {?{ key: string, view: View }} */
let open = null;
let target = "";
let lookup = { key: "", problem: "" };

function closeView() {
  open?.view.close?.();
  open = null;
  body.replaceChildren();
}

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
function drawRow(row, route) {
  const fallback = row.views.transcript.available || !row.views.terminal.available ? "transcript" : "terminal";
  const tab = TABS.includes(route.view) ? route.view : fallback;
  // Written down, so that the tab does not change under the reader when a view comes or goes.
  if (row.id !== route.c || tab !== route.view) amend({ c: row.id, view: tab });
  target = row.id;
  section.className = stateOf(row);
  setText(title, titleOf(row));
  fill(summary, ...summaryOf(row));
  for (const name of TABS) {
    const link = byId(`tab-${name}`, HTMLAnchorElement);
    link.href = linkTo({ view: name });
    link.ariaCurrent = name === tab ? "page" : null;
  }
  const key = `${row.id} ${tab} ${route.at}`;
  if (open?.key !== key) {
    closeView();
    if (tab === "transcript") open = { key, view: new TranscriptView(body, row, route.at) };
    else open = { key, view: tab === "terminal" ? new TerminalView(body, row) : detailsView(body) };
  }
  open.view.update(row);
}

/** @param {string} wanted */
function drawMissing(wanted) {
  lookUp(wanted);
  // A new snapshot drops an ended row for a moment, which must not cost the reader their place.
  if (lookup.problem || !open?.key.startsWith(`${wanted} `)) closeView();
  section.className = "";
  if (!open) setText(title, lookup.problem ? "Cannot open this conversation" : "Loading…");
  fill(summary, lookup.problem && h("p", "", sentence(lookup.problem)));
}

/** @param {Route} route */
export function drawConversation(route) {
  const previous = target;
  const wanted = (target = store.link === "signed_out" ? "" : route.c);
  section.hidden = !wanted;
  document.body.classList.toggle("reading", Boolean(wanted));
  if (!wanted) {
    closeView();
    fill(summary);
    setText(title, "");
    if (previous) focusRow(previous);
    return;
  }
  const row = findRow(wanted);
  byId("back", HTMLAnchorElement).href = linkTo({ c: "", view: "", at: "" });
  if (row) drawRow(row, route);
  else drawMissing(wanted);
  tabs.hidden = !open;
  if (wanted !== previous) title.focus();
}

for (const link of tabs.querySelectorAll("a")) {
  // Tabs add no history, so that one step back leads to the list.
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    amend({ view: link.id.replace("tab-", "") });
  });
}
