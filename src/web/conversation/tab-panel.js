// Shows the chosen tab of the open conversation, and keeps the tabs that hold a reader's position.

import { TerminalTab } from "../terminal/terminal.js";
import { TranscriptTab } from "../transcript/transcript.js";
import { byId } from "../ui/dom.js";
import { DetailsTab } from "./details-tab.js";
import { OnDemandTab } from "./on-demand-tab.js";

/** A transcript tab holds every entry that it has loaded. */
const MAX_HIDDEN_TABS = 10;

export class TabPanel {
  #element = byId("view");
  /** @type {?{ key: string, tab: Tab }} */
  #current = null;
  /** @type {{ key: string, tab: Tab }[]} The tab that was hidden last comes first. */
  #hidden = [];
  #createRequestsTab;
  #changesCode;

  /**
   * @param {() => Tab} createRequestsTab
   * @param {TabCode} changesCode
   */
  constructor(createRequestsTab, changesCode) {
    this.#changesCode = changesCode;
    this.#createRequestsTab = createRequestsTab;
  }

  /**
   * @param {State} state
   * @param {?Row} row
   */
  render(state, row) {
    const key = row ? `${row.id} ${state.route.view} ${state.route.at}` : undefined;
    if (key !== this.#current?.key) {
      const known = this.#hidden.find((it) => it.key === key);
      this.#hidden = this.#hidden.filter((it) => it !== known);
      this.#hideCurrent();
      if (row && key) this.#show(known ?? { key, tab: this.#createTab(row, state.route) });
    }
    if (state.connection === "signed_out") this.#hidden = [];
    if (row) this.#current?.tab.render(state, row);
  }

  /** @param {string} rowId */
  isShowing(rowId) {
    return Boolean(this.#current?.key.startsWith(`${rowId} `));
  }

  scrollToEnd() {
    this.#current?.tab.scrollToEnd?.();
  }

  /** @type {(row: Row, route: Route) => Tab} */
  #createTab(row, route) {
    if (route.view === "requests") return this.#createRequestsTab();
    if (route.view === "changes") return new OnDemandTab(this.#element, this.#changesCode);
    if (route.view === "details") return new DetailsTab();
    if (route.view === "terminal") return new TerminalTab(this.#element, row);
    return new TranscriptTab(this.#element, row, route);
  }

  /** @param {{ key: string, tab: Tab }} next */
  #show(next) {
    this.#current = next;
    this.#element.scrollTop = 0;
    this.#element.append(next.tab.element);
    next.tab.show?.();
  }

  #hideCurrent() {
    this.#current?.tab.hide?.();
    if (this.#current?.tab.show) this.#hidden = [this.#current, ...this.#hidden].slice(0, MAX_HIDDEN_TABS);
    this.#current = null;
    this.#element.replaceChildren();
  }
}
