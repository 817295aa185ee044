// The line above the composer says what the agent is doing, and offers Stop, or Compact near a full context.

import { h, KeyedCache, patchChildren, setChildren } from "../../ui/dom.js";
import { phaseLabel } from "../../ui/labels.js";
import { stepLine } from "../../ui/step.js";
import { capitalize } from "../../ui/text.js";
import { fullContextLabel } from "../../ui/usage.js";
import { actsOf, performAct } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { tapGuard } from "../ui/tap-guard.js";

const COMPACTION_SHOWS_WITHIN_MS = 30_000;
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

/** @param {Act} act The row shows a compaction, or its smaller context, only a moment after the act's receipt. */
const isRecentCompaction = ({ method, state, at }) =>
  method === "conversation.compact" && state !== "dropped" && Date.now() - at < COMPACTION_SHOWS_WITHIN_MS;

export class Activity {
  #label = h("div");
  #element = h("div", "activity");
  /** @type {KeyedCache<HTMLElement>} Each turn has a button of its own, so that a late tap cannot stop the next. */
  #buttons = new KeyedCache();

  /** @param {Row} row */
  render(row) {
    const stop = this.#stopButton(row);
    const compact = this.#compactButton(row);
    this.#buttons.prune();
    const hasBackgroundWork = row.status === "idle" && row.background_work;
    let label = row.phase === "queued" || row.phase === "starting" ? capitalize(phaseLabel(row)) : "";
    if (row.status === "working") label = WORK_LABELS[row.activity ?? ""] ?? "Working";
    if (hasBackgroundWork) label = backgroundWorkLabel(row);
    if (row.status === "blocked" && stop) label = "Waiting for you";
    if (compact) label = `${capitalize(fullContextLabel(row))}. ${label}`.trim();
    patchChildren(this.#label, (!row.activity && stepLine(row)) || h("p", "", label));
    this.#label.className = row.status === "blocked" || hasBackgroundWork || compact ? "" : "busy";
    setChildren(this.#element, this.#label, stop, compact);
    return label || stop ? this.#element : null;
  }

  /** @param {Row} row */
  #stopButton(row) {
    const turn = row.turn?.id;
    const isStopping = actsOf(row).some((act) => act.params.turn_id === turn && act.state !== "dropped");
    const canStop = Boolean(turn) && !isStopping && !whyDisabled(row, "interrupt");
    const interrupt = () => performAct("turn.interrupt", { target: row.id, turn_id: turn });
    return canStop && this.#buttons.get(`${row.id} ${turn}`, () => tapGuard.button("Stop", "stop", interrupt));
  }

  /** @param {Row} row */
  #compactButton(row) {
    const isCompacting = actsOf(row).some(isRecentCompaction);
    const isOffered = row.status === "idle" && fullContextLabel(row) && !isCompacting && !whyDisabled(row, "compact");
    const compact = () => performAct("conversation.compact", { target: row.id });
    return isOffered && this.#buttons.get(row.id, () => tapGuard.button("Compact", "compact-now", compact));
  }
}
