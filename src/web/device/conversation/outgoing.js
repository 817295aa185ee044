// Shows prompts that are not in the transcript yet, and the receipts of acts that have no card.

import { OnDemand } from "../../core/on-demand.js";
import { attachedNames } from "../../ui/attached-names.js";
import { h, KeyedCache, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { actsOf, performAct, SHOW_OUTCOME_MS } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { hasCard } from "../core/requests.js";
import { isNoteShown } from "../core/notes.js";
import { SlotHolders } from "../start/slot-holders.js";
import { tapGuard } from "../ui/tap-guard.js";
import { ActBubbles } from "./act-bubbles.js";

const laterModule = new OnDemand(() => import("../later/later.js"), "device/later/later.css");

/** @param {Act} act */
const startsAgent = (act) => act.method === "agent.run" || act.method === "conversation.resume";

/** @type {(row: Row, act: Act) => boolean} */
function isShown(row, act) {
  if (hasCard(row, act)) return false;
  if (row.queued_prompts.some((prompt) => prompt.command_id === act.id)) return false;
  if (act.state === "queued") return startsAgent(act) && Boolean(act.params.text) && !row.turn;
  if (act.state !== "applied") return true;
  if (act.note) return isNoteShown(row, act);
  return !act.params.request_id && Date.now() - act.changedAt < SHOW_OUTCOME_MS;
}

export class Outgoing {
  /** @type {KeyedCache<HTMLElement>} */
  #bubbles = new KeyedCache();
  #slotHolders = new SlotHolders();
  #actBubbles;
  /** @type {import("../later/later.js").Later | undefined} */
  #later;

  /** @param {() => void} onEdit */
  constructor(onEdit) {
    this.#actBubbles = new ActBubbles(onEdit);
  }

  /** @type {(state: DeviceState, row: Row) => Element[]} */
  render(state, row) {
    const hasTimedPrompt = row.queued_prompts.some((prompt) => prompt.not_before);
    if (hasTimedPrompt || (row.usage?.limits[0]?.percent ?? 0) >= 100) {
      const loaded = laterModule.get();
      if (loaded) this.#later ??= new loaded.Later();
    }
    const queued = row.queued_prompts.map((prompt) => this.#queuedBubble(row, prompt));
    const acts = actsOf(row).filter((act) => isShown(row, act));
    const sent = this.#actBubbles.render(state, acts);
    // An agent's first prompt goes before any that was queued while it started.
    const first = sent.filter((_, index) => startsAgent(acts[index]));
    const later = sent.filter((element) => !first.includes(element));
    this.#bubbles.prune();
    const slotHolders = this.#slotHolders.render(state, row);
    const offer = this.#later ? this.#later.renderOffer(row) : hasTimedPrompt && laterModule.notice;
    const last = [slotHolders, offer].flatMap((element) => element || []);
    return [...first, ...queued, ...later, ...last];
  }

  /** @type {(row: Row, prompt: Row["queued_prompts"][number]) => Element} */
  #queuedBubble(row, prompt) {
    const { command_id: id, text, clipped, held, attachments, not_before: time } = prompt;
    const element = this.#bubbles.get(`queued ${id} ${time}`, () => {
      const cancel = () => performAct("prompt.cancel", { target: row.id, prompt_command_id: id });
      const footer = h("div", "receipt queued", h("span"), tapGuard.button("Cancel", "quiet cancel", cancel));
      return h("div", "outgoing", h("p", "bubble plain", text, clipped && "…", attachedNames(attachments)), footer);
    });
    const acts = actsOf(row);
    const note = acts.find((act) => act.id === id)?.note;
    const isCanceling = acts.some(
      (act) => act.method === "prompt.cancel" && act.params.prompt_command_id === id && act.state !== "dropped",
    );
    const receipt = element.children[1];
    const [label, cancel] = receipt.querySelectorAll(":scope > :not(.send-now)");
    const status = held ? "Held since the stop, until you send again" : `Queued${note ? `. ${sentence(note)}` : ""}`;
    if (time && this.#later) this.#later.renderReceipt(row, prompt, receipt);
    else if (time) setText(label, held ? "Held" : "Queued for later");
    else setText(label, isCanceling ? "Being cancelled" : status);
    cancel.toggleAttribute("hidden", isCanceling || whyDisabled(row, "kill") !== "");
    return element;
  }
}
