// The footer of a device's conversation has its requests, what is on its way, Stop, and the composer.

import { findRow } from "../../core/rows.js";
import { byId, h, setChildren, setText } from "../../ui/dom.js";
import { isResumable, mayAct, whyDisabled } from "../core/permissions.js";
import { Cards } from "../requests/cards.js";
import { Activity } from "./activity.js";
import { Composer } from "./composer.js";
import { ManagedInfo } from "./managed.js";
import { Outgoing } from "./outgoing.js";
import { carryDraft, UnsentDraft } from "./unsent.js";

/**
 * Leaves the focus in a text field while a control is tapped. A phone's keyboard then stays open, and the footer,
 * which is taller while a field has the focus, does not move the control away in the middle of the tap.
 * @param {MouseEvent} event
 */
function keepFocus(event) {
  const { target } = event;
  const isControl = target instanceof Element && target.closest("button, label") && !target.matches(":read-write");
  if (isControl) event.preventDefault();
}

export class Footer {
  #element = byId("conversation").appendChild(h("div", { id: "footer", onmousedown: keepFocus }));
  #pending = h("div", "pending scroll");
  #hint = h("p", "muted hint");
  #cards = new Cards();
  #managedInfo = new ManagedInfo();
  #outgoing = new Outgoing(() => this.#composer?.edit());
  #unsent = new UnsentDraft();
  #activity = new Activity();
  /** @type {?Composer} */
  #composer = null;
  #onSend;

  /** @param {() => void} onSend */
  constructor(onSend) {
    this.#onSend = onSend;
  }

  /** @param {DeviceState} state */
  render(state) {
    const { c, view } = state.route;
    const row = c && findRow(c);
    this.#element.hidden = !row;
    if (!row) {
      this.#composer = null;
      return setChildren(this.#element);
    }
    if (!this.#composer?.isFor(row)) {
      const left = this.#composer && findRow(this.#composer.row.id);
      if (left) carryDraft(left, row);
      this.#composer = new Composer(row, this.#onSend);
    }
    const hasComposer = mayAct() && (row.status !== "ended" || isResumable(row));
    const unsent = row.status === "ended" && !hasComposer && this.#unsent.render(row.id);
    const cards = view === "transcript" ? this.#cards.render(state, { row, hasRoom: false }) : [];
    const managedInfo = view === "details" && this.#managedInfo.render(state, row);
    const { firstElementChild: first, lastElementChild: last } = this.#pending;
    setChildren(this.#pending, managedInfo, ...cards, ...this.#outgoing.render(state, row), unsent);
    setText(this.#hint, whyDisabled(row, "prompt"));
    const input = hasComposer ? this.#composer.render(row) : this.#hint;
    setChildren(this.#element, this.#pending, this.#activity.render(row), input);
    // A request is read from its start, and anything else from its end.
    if (cards.length > 0 && cards[0] !== first) this.#pending.scrollTop = 0;
    if (cards.length === 0 && this.#pending.lastElementChild !== last) {
      this.#pending.scrollTop = this.#pending.scrollHeight;
    }
  }
}
