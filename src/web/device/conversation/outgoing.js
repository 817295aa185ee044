// Shows prompts that are not in the transcript yet, and the receipts of acts that have no card.

import { button, h, KeyedCache, setChildren, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { actsOf, performAct, recallAct, SHOW_OUTCOME_MS } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { hasCard } from "../core/requests.js";
import { isNoteShown, mayHaveBeenDiscarded } from "../core/notes.js";
import { editStart } from "../start/draft.js";
import { SlotHolders } from "../start/slot-holders.js";
import { ReceiptLines } from "../ui/receipt.js";
import { tapGuard } from "../ui/tap-guard.js";
import { copyBubble, editIn, openSuccessorOf } from "./unsent.js";

/** @type {(row: Row, act: Act) => boolean} */
function isShown(row, act) {
  if (hasCard(row, act)) return false;
  if (row.queued_prompts.some((prompt) => prompt.command_id === act.id)) return false;
  if (act.state === "queued") return act.method === "agent.run" && Boolean(act.params.text) && !row.turn;
  if (act.state !== "applied") return true;
  if (act.note) return isNoteShown(row, act);
  return !act.params.request_id && Date.now() - act.changedAt < SHOW_OUTCOME_MS;
}

export class Outgoing {
  /** @type {KeyedCache<HTMLElement>} */
  #bubbles = new KeyedCache();
  #receipts = new ReceiptLines();
  #slotHolders = new SlotHolders();
  #onEdit;

  /** @param {(text: string) => void} onEdit */
  constructor(onEdit) {
    this.#onEdit = onEdit;
  }

  /** @type {(state: DeviceState, row: Row) => Element[]} */
  render(state, row) {
    const queued = row.queued_prompts.map((prompt) => this.#queuedBubble(row, prompt));
    const acts = actsOf(row).filter((act) => isShown(row, act));
    const receipts = this.#receipts.render(state, acts);
    const sent = acts.map((act, index) => this.#withBubble(row, act, receipts[index]));
    this.#bubbles.prune();
    const slotHolders = this.#slotHolders.render(state, row);
    return [...queued, ...sent, ...(slotHolders ? [slotHolders] : [])];
  }

  /** @type {(row: Row, prompt: Row["queued_prompts"][number]) => Element} */
  #queuedBubble(row, { command_id: id, text, clipped, held }) {
    const element = this.#bubbles.get(`queued ${id}`, () => {
      const cancel = () => performAct("prompt.cancel", { target: row.id, prompt_command_id: id });
      const footer = h("div", "receipt queued", h("span"), tapGuard.button("Cancel", "quiet cancel", cancel));
      return h("div", "outgoing", h("p", "bubble plain", text, clipped && "…"), footer);
    });
    const acts = actsOf(row);
    const note = acts.find((act) => act.id === id)?.note;
    const isCanceling = acts.some((act) => act.params.prompt_command_id === id && act.state !== "dropped");
    const [label, cancel] = element.children[1].children;
    const status = held ? "Held since the stop, until you send again" : `Queued${note ? `. ${sentence(note)}` : ""}`;
    setText(label, isCanceling ? "Being cancelled" : status);
    cancel.toggleAttribute("hidden", isCanceling || whyDisabled(row, "kill") !== "");
    return element;
  }

  /** @type {(row: Row, act: Act, receipt: Element) => Element} */
  #withBubble(row, act, receipt) {
    const { text } = act.params;
    const isInDoubt = mayHaveBeenDiscarded(row, act);
    if (!text || (act.state === "applied" && !isInDoubt)) {
      receipt.querySelector(".action")?.remove();
      return receipt;
    }
    const element = this.#bubbles.get(`act ${act.id}`, () => h("div", "outgoing", h("p", "bubble plain", text)));
    const [bubble] = element.children;
    // A prompt that may have arrived is not offered for sending under a new id.
    const isUnsent = act.state === "dropped" || act.state === "missing";
    const isStart = act.method === "agent.run";
    const successor = isStart ? undefined : openSuccessorOf(row);
    const edit = () => {
      if (isStart) return editStart(act);
      recallAct(act);
      if (successor) editIn(successor, text);
      else this.#onEdit(text);
    };
    /** @type {{ label: string, className: string, run: () => void }} */
    let action = { label: "Copy", className: "copy", run: () => copyBubble(bubble, text) };
    if (isUnsent && (isStart || successor || row.status !== "ended")) {
      action = { label: successor ? "Edit in the new conversation" : "Edit", className: "edit", run: edit };
    }
    const createButton = () => button(action.label, `action ${action.className}`, action.run);
    const hasAction = isUnsent || isInDoubt || act.state === "unconfirmed";
    const control = hasAction && this.#bubbles.get(`${action.label} ${act.id} ${successor?.id}`, createButton);
    setChildren(receipt, ...receipt.querySelectorAll(":scope > :not(.action)"), control);
    setChildren(element, bubble, receipt);
    return element;
  }
}
