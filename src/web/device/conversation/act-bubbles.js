// Shows the receipts of acts. A prompt that may not have been read stands above its receipt, with a way to reuse it.

import { findRow } from "../../core/rows.js";
import { button, h, KeyedCache, setChildren } from "../../ui/dom.js";
import { attachedNames } from "../../ui/attached-names.js";
import { recallAct } from "../core/acts.js";
import { addToDraft } from "../core/drafts.js";
import { mayHaveBeenDiscarded } from "../core/notes.js";
import { isResumable } from "../core/permissions.js";
import { editStart } from "../start/draft.js";
import { ReceiptLines } from "../ui/receipt.js";
import { copyBubble, openComposerOf, openSuccessorOf } from "./unsent.js";

/** @param {Act} act Its conversation has ended or is not known, so the list has no row that would show it. */
export const isPromptToEndedRow = (act) =>
  (act.method === "prompt.send" || act.method === "conversation.resume") &&
  (findRow(act.row)?.status ?? "ended") === "ended";

export class ActBubbles {
  /** @type {KeyedCache<HTMLElement>} */
  #elements = new KeyedCache();
  #receipts = new ReceiptLines();
  #onEdit;

  /** @param {() => void} [onEdit] It is called once a prompt is back in the draft of its open conversation. */
  constructor(onEdit) {
    this.#onEdit = onEdit;
  }

  /** @type {(state: DeviceState, acts: Act[]) => Element[]} */
  render(state, acts) {
    const receipts = this.#receipts.render(state, acts);
    const elements = acts.map((act, index) => this.#withBubble(act, receipts[index]));
    this.#elements.prune();
    return elements;
  }

  /** @type {(act: Act, receipt: Element) => Element} */
  #withBubble(act, receipt) {
    const row = findRow(act.row);
    const { text = "" } = act.params;
    const isInDoubt = row !== undefined && mayHaveBeenDiscarded(row, act);
    if ((!text && !act.attachments) || (act.state === "applied" && !isInDoubt)) {
      receipt.querySelector(".action")?.remove();
      return receipt;
    }
    const createBubble = () => h("div", "outgoing", h("p", "bubble plain", text, attachedNames(act.attachments)));
    const element = this.#elements.get(`act ${act.id}`, createBubble);
    const [bubble] = element.children;
    // A prompt that may have arrived is not offered for sending under a new id.
    const isUnsent = act.state === "dropped" || act.state === "missing";
    const isStart = act.method === "agent.run";
    // The text of a resume was meant for the old conversation, even if its pane has another.
    const successor = row && act.method === "prompt.send" ? openSuccessorOf(row) : undefined;
    const hasComposer = !isPromptToEndedRow(act) || (this.#onEdit && row && isResumable(row));
    const edit = () => {
      if (isStart) return editStart(act);
      recallAct(act);
      addToDraft(successor?.id ?? act.row, { text, attachments: act.attachments });
      if (successor) openComposerOf(successor);
      else this.#onEdit?.();
    };
    /** @type {{ label: string, className: string, run: () => void }} */
    let action = { label: "Copy", className: "copy", run: () => copyBubble(bubble, text) };
    if (isUnsent && (isStart || successor || hasComposer)) {
      action = { label: successor ? "Edit in the new conversation" : "Edit", className: "edit", run: edit };
    }
    const createButton = () => button(action.label, `action ${action.className}`, action.run);
    const hasAction = isUnsent || isInDoubt || act.state === "unconfirmed";
    const control = hasAction && this.#elements.get(`${action.label} ${act.id} ${successor?.id}`, createButton);
    setChildren(receipt, ...receipt.querySelectorAll(":scope > :not(.action)"), control);
    setChildren(element, bubble, receipt);
    return element;
  }
}
