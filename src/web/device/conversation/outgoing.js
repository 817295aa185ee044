// Shows prompts that are not in the transcript yet, and the receipts of acts that have no card.

import { button, h, KeyedCache, setChildren, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { actsOf, forgetAct, performAct, SHOW_OUTCOME_MS } from "../core/acts.js";
import { whyDisabled } from "../core/permissions.js";
import { hasCard } from "../core/requests.js";
import { editStart } from "../start/draft.js";
import { SlotHolders } from "../start/slot-holders.js";
import { ReceiptLines } from "../ui/receipt.js";
import { tapGuard } from "../ui/tap-guard.js";

/** @type {(row: Row, act: Act) => boolean} */
function isShown(row, act) {
  if (hasCard(row, act)) return false;
  if (row.queued_prompts.some((prompt) => prompt.command_id === act.id)) return false;
  if (act.state === "queued") return act.method === "agent.run" && Boolean(act.params.text) && !row.turn;
  if (act.state !== "applied" || act.note) return true;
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
    const sent = this.#receipts.render(state, acts).map((receipt, index) => this.#withBubble(acts[index], receipt));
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
    setText(label, held ? "Held since the stop, until you send again" : `Queued${note ? `. ${sentence(note)}` : ""}`);
    cancel.toggleAttribute("hidden", isCanceling || whyDisabled(row, "kill") !== "");
    return element;
  }

  /** @type {(act: Act, receipt: Element) => Element} */
  #withBubble(act, receipt) {
    const { text } = act.params;
    if (!text || act.state === "applied") return receipt;
    const edit = () => {
      if (act.method === "agent.run") return editStart(act);
      forgetAct(act);
      this.#onEdit(text);
    };
    // Only a prompt that is known not to have arrived may be sent under a new id.
    if (act.state === "dropped" && !receipt.querySelector(".edit")) receipt.append(button("Edit", "edit", edit));
    const element = this.#bubbles.get(`act ${act.id}`, () => h("div", "outgoing", h("p", "bubble plain", text)));
    setChildren(element, element.firstElementChild, receipt);
    return element;
  }
}
