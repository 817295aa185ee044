// Offers to continue when a rate limit resets, and shows what a prompt that was queued for a time waits for.

import { h, KeyedCache, setChildren } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { timestamp } from "../../ui/time.js";
import { actsOf, performAct, SHOW_OUTCOME_MS } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { tapGuard } from "../ui/tap-guard.js";

/** @typedef {Row["queued_prompts"][number]} QueuedPrompt */

/** The provider's clock may be behind ours, and a prompt that comes too early fails on the same limit. */
const RESET_MARGIN_MS = 60_000;

/** @param {Row} row Returns the limit that has stopped its agent, if there is one. */
function stoppingLimit(row) {
  const limit = row.usage?.limits[0];
  const hasFailed = row.status === "idle" && row.last_turn?.outcome === "failed";
  return limit && limit.percent >= 100 && (hasFailed || row.activity === "rate_limited") ? limit : undefined;
}

/** @param {Act} act Says whether it may have been queued although its row does not show it yet. */
function isOnItsWay({ state, changedAt }) {
  if (state === "queued") return Date.now() - changedAt < SHOW_OUTCOME_MS;
  return state !== "applied" && state !== "dropped";
}

/** @param {Row} row */
function hasScheduledPrompt(row) {
  const wasTapped = actsOf(row).some((act) => act.params.not_before && isOnItsWay(act));
  return wasTapped || row.queued_prompts.some((prompt) => prompt.not_before);
}

/** @type {(prompt: QueuedPrompt, note?: ?string) => (string | Element)[]} */
function describeWait({ not_before: time, held, held_by_typing: isHeldByTyping }, note) {
  const due = timestamp(time ?? "");
  if (isHeldByTyping) return ["Held, since a prompt was typed at the terminal. It was queued for ", due];
  if (held) return ["Held since the stop, until you send again. It was queued for ", due];
  return ["Queued for ", due, note ? `. ${sentence(note)}` : ""];
}

export class Later {
  /** @type {KeyedCache<HTMLElement>} */
  #elements = new KeyedCache();

  /** @param {Row} row It is called last in each round, since it forgets the elements that the round has not used. */
  renderOffer(row) {
    const limit = stoppingLimit(row);
    const reset = !hasScheduledPrompt(row) && !whyDisabled(row, "prompt") && limit?.resets_at;
    const offer = reset ? this.#elements.get(`${row.id} ${reset}`, () => createOffer(row, limit.name, reset)) : null;
    this.#elements.prune();
    return offer;
  }

  /** @type {(row: Row, prompt: QueuedPrompt, receipt: Element) => void} Adds the time and Send now to a receipt. */
  renderReceipt(row, prompt, receipt) {
    const { command_id: id, held, held_by_typing: isHeldByTyping } = prompt;
    const note = actsOf(row).find((act) => act.id === id)?.note;
    const createLabel = () => h("span", "", ...describeWait(prompt, note));
    const label = this.#elements.get(`label ${id} ${held} ${isHeldByTyping} ${note}`, createLabel);
    const send = () => performAct("prompt.send_now", { target: row.id, prompt_command_id: id });
    const sendNow = this.#elements.get(`send ${id}`, () => tapGuard.button("Send now", "quiet send-now", send));
    const isAsked = actsOf(row).some((act) => act.params.prompt_command_id === id && act.state !== "dropped");
    sendNow.hidden = isAsked || whyDisabled(row, "prompt") !== "";
    setChildren(receipt, label, sendNow, receipt.lastElementChild);
  }
}

/** @type {(row: Row, limitName: string, reset: string) => HTMLElement} */
function createOffer(row, limitName, reset) {
  const time = new Date(Date.parse(reset) + RESET_MARGIN_MS).toISOString();
  const queue = () => performAct("prompt.send", { target: row.id, text: "Continue", when: "queue", not_before: time });
  const explanation = h("p", "muted", `The ${limitName} limit is used up. It resets `, timestamp(reset), ".");
  return h("div", "limit-offer", explanation, tapGuard.button("Continue when the limit resets", "continue", queue));
}
