// The conversation screen: its header, its tabs, and the panel of the chosen tab.

import { linkTo, NOTHING_OPEN, replaceRoute, returnToRoute } from "../core/route.js";
import { displayStatus, findRow, isWaiting, requestsOf } from "../core/rows.js";
import { byId, h, patchChildren, setText } from "../ui/dom.js";
import { needYou, titleOf } from "../ui/labels.js";
import { sentence } from "../ui/text.js";
import { lookUp } from "./lookup.js";
import { requestsLink, summaryOf } from "./summary.js";
import { TabPanel } from "./tab-panel.js";

const TABS = ["requests", "transcript", "changes", "terminal", "details"];

/**
 * @param {Row} row
 * @param {Route} route
 */
function chooseTab(row, route) {
  if (TABS.includes(route.view)) return route.view;
  if (row.requests.length > 0 && !route.at) return "requests";
  const { transcript, terminal } = row.views;
  // An agent writes its first file with the first prompt.
  const isFresh = transcript.reason === "not_found" && row.status === "idle";
  return transcript.available || isFresh || !terminal.available ? "transcript" : "terminal";
}

/** @param {MouseEvent} event Tabs add no history and the arrow goes back, so the back button leads to the list. */
function handleClick(event) {
  const link = event.target instanceof Element && event.target.closest("#back, [data-tab]");
  if (!(link instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.tab) replaceRoute({ view: link.dataset.tab });
  else returnToRoute(NOTHING_OPEN);
}

/** @param {State} state */
function renderBackLink({ rows, route }) {
  const link = byId("back", HTMLAnchorElement);
  const count = [...rows.values()].filter((row) => isWaiting(row) && row.id !== route.c).length;
  link.href = linkTo(NOTHING_OPEN);
  link.ariaLabel = count > 0 ? `Back to the list, where ${needYou(count)}` : "Back to the list";
  setText(byId("others-waiting"), count > 0 ? String(count) : "");
}

export class Conversation {
  #element = byId("conversation");
  #title = byId("title");
  #shownId = "";
  /** This conversation shows its terminal only because it has no transcript yet. The reader has chosen no tab. */
  #awaitsTranscriptId = "";

  /** @param {{ placeholder: string, createRequestsTab: () => Tab, changesCode: TabCode }} options */
  constructor({ placeholder, createRequestsTab, changesCode }) {
    this.panel = new TabPanel(createRequestsTab, changesCode);
    this.#element.addEventListener("click", handleClick);
    byId("tabs").addEventListener("click", () => (this.#awaitsTranscriptId = ""));
    setText(byId("nothing-open"), placeholder);
  }

  /** @param {State} state */
  render(state) {
    const previousId = this.#shownId;
    const target = state.connection === "signed_out" ? "" : state.route.c;
    const row = target ? findRow(target) : undefined;
    this.#shownId = row?.id ?? target;
    this.#element.hidden = !target;
    document.body.classList.toggle("reading", Boolean(target));
    renderBackLink(state);
    if (row) this.#showRow(state, row);
    else if (target) this.#showMissing(state);
    else this.#showMessage(state, { title: "", problem: "" });

    if (target === previousId) return;
    if (target) return this.#title.focus();
    const link = document.querySelector(`.row[data-id="${CSS.escape(previousId)}"]`);
    if (link instanceof HTMLElement) link.focus({ preventScroll: true });
  }

  /**
   * @param {State} state
   * @param {Row} row
   */
  #showRow(state, row) {
    const tab = this.#chooseTab(row, state.route);
    // The address names the tab, so that it does not change under the reader when a view comes or goes.
    if (row.id !== state.route.c || tab !== state.route.view) replaceRoute({ c: row.id, view: tab });
    this.#element.className = displayStatus(row);
    setText(this.#title, titleOf(row));
    patchChildren(byId("summary"), ...summaryOf(row));
    patchChildren(byId("request-preview"), tab !== "requests" && requestsLink(row));
    for (const name of TABS) {
      const link = byId(`tab-${name}`, HTMLAnchorElement);
      link.href = linkTo({ view: name });
      link.ariaCurrent = name === tab ? "page" : null;
    }
    const requestCount = requestsOf(row).length;
    byId("tab-requests").hidden = requestCount === 0 && tab !== "requests";
    setText(byId("tab-requests"), `Requests (${requestCount})`);
    byId("tabs").hidden = false;
    this.panel.render(state, row);
  }

  /** @type {(row: Row, route: Route) => string} */
  #chooseTab(row, route) {
    const tab = chooseTab(row, route);
    const isAwaiting = tab === "terminal" && (!route.view || findRow(this.#awaitsTranscriptId) === row);
    const hasTranscript = row.views.transcript.available;
    this.#awaitsTranscriptId = isAwaiting && !hasTranscript ? row.id : "";
    return isAwaiting && hasTranscript ? "transcript" : tab;
  }

  /** @param {State} state */
  #showMissing(state) {
    lookUp(state.route.c);
    const { problem } = state.lookup;
    // A new snapshot drops an ended row for a moment, which must not cost the reader their position.
    if (!problem && this.panel.isShowing(state.route.c)) return;
    this.#showMessage(state, { title: problem ? "Cannot open this conversation" : "Loading…", problem });
  }

  /**
   * @param {State} state
   * @param {{ title: string, problem: string }} message
   */
  #showMessage(state, { title, problem }) {
    this.#element.className = "";
    setText(this.#title, title);
    patchChildren(byId("summary"), problem && h("p", "", sentence(problem)));
    patchChildren(byId("request-preview"));
    byId("tabs").hidden = true;
    this.panel.render(state, null);
  }
}
