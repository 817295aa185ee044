// The footer of a device's conversation has its requests, what is on its way, Stop, and the composer.

import { findRow } from "../../core/rows.js";
import { byId, h, KeyedCache, setChildren, setText } from "../../ui/dom.js";
import { phaseLabel } from "../../ui/labels.js";
import { capitalize } from "../../ui/text.js";
import { actsOf, performAct } from "../core/acts.js";
import { isResumable, mayAct, whyDisabled } from "../core/permissions.js";
import { Cards } from "../requests/cards.js";
import { tapGuard } from "../ui/tap-guard.js";
import { Composer } from "./composer.js";
import { ManagedInfo } from "./managed.js";
import { Outgoing } from "./outgoing.js";
import { carryDraft, UnsentDraft } from "./unsent.js";

/** @type {Record<string, string>} */
const WORK_LABELS = {
  compacting: "Compacting the conversation",
  rate_limited: "Rate limited, and trying again",
  retrying: "The model call failed. Trying again",
};

/** @param {Row} row Stop ends only a turn, so the text says what ends this work. */
function backgroundWorkLabel(row) {
  const cleanUp = row.managed ? " The agent stays open until then." : "";
  return `A command or subagent still runs in the background. To stop it, ask the agent.${cleanUp}`;
}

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

class Activity {
  #label = h("span");
  #element = h("div", "activity");
  /** @type {KeyedCache<HTMLElement>} Each turn has a button of its own, so that a late tap cannot stop the next. */
  #stopButtons = new KeyedCache();

  /** @param {Row} row */
  render(row) {
    const turn = row.turn?.id;
    const isStopping = actsOf(row).some((act) => act.params.turn_id === turn && act.state !== "dropped");
    const canStop = Boolean(turn) && !isStopping && !whyDisabled(row, "interrupt");
    const interrupt = () => performAct("turn.interrupt", { target: row.id, turn_id: turn });
    const stop =
      canStop && this.#stopButtons.get(`${row.id} ${turn}`, () => tapGuard.button("Stop", "stop", interrupt));
    this.#stopButtons.prune();
    let label = row.phase === "queued" || row.phase === "starting" ? capitalize(phaseLabel(row)) : "";
    if (row.status === "working") label = WORK_LABELS[row.activity ?? ""] ?? "Working";
    if (row.status === "idle" && row.background_work) label = backgroundWorkLabel(row);
    if (row.status === "blocked" && stop) label = "Waiting for you";
    setText(this.#label, label);
    this.#label.className = row.status === "blocked" || (row.status === "idle" && row.background_work) ? "" : "busy";
    setChildren(this.#element, this.#label, stop);
    return label || stop ? this.#element : null;
  }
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
