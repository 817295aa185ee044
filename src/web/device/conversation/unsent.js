// Keeps a prompt within reach when its conversation can no longer take it, as after /clear.

import { pushRoute } from "../../core/route.js";
import { findRow, findSuccessor, idsOf } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { button, h, setChildren, setText } from "../../ui/dom.js";
import { addAttachments, attachmentsOf, promptDrafts, saveAttachments } from "../core/drafts.js";
import { tapGuard } from "../ui/tap-guard.js";
import { toast } from "../ui/toast.js";

/** @param {Row} row Returns the open conversation that has taken over its pane, even after several changes. */
export function openSuccessorOf(row) {
  const seen = new Set([row]);
  let next = findRow(findSuccessor(row) ?? "");
  while (next?.status === "ended" && !seen.has(next)) {
    seen.add(next);
    next = findRow(findSuccessor(next) ?? "");
  }
  return next && !seen.has(next) ? next : undefined;
}

/** @type {(row: Row, text: string) => void} The text goes before whatever has been typed there. */
function addToDraft(row, text) {
  promptDrafts.save(idsOf(row), [text, promptDrafts.load(idsOf(row))].filter(Boolean).join("\n"));
}

/** @type {(from: Row, to: Row) => void} A draft follows the user to the conversation that has taken over its pane. */
export function carryDraft(from, to) {
  if (openSuccessorOf(from) !== to) return;
  addToDraft(to, promptDrafts.load(idsOf(from)) ?? "");
  promptDrafts.save(idsOf(from), null);
  addAttachments(to, attachmentsOf(from));
  saveAttachments(from, []);
}

/** @type {(row: Row, text: string) => void} */
export function editIn(row, text) {
  addToDraft(row, text);
  pushRoute({ c: row.id, view: "transcript", at: "" });
}

/** @type {(bubble: Element, text: string) => Promise<void>} The clipboard needs HTTPS, or the text is only selected. */
export async function copyBubble(bubble, text) {
  try {
    await navigator.clipboard.writeText(text);
    toast.show("Copied.");
  } catch {
    getSelection()?.selectAllChildren(bubble);
    toast.show("The text is selected. Copy it with the browser's menu.");
  }
}

/** The draft of a conversation that has ended. */
export class UnsentDraft {
  /** @type {string[]} */
  #keys = [];
  #text = "";
  /** @type {Row | undefined} */
  #successor;
  #bubble = h("p", "bubble plain");
  #discard = tapGuard.button("Discard", "quiet discard", () => this.#erase());
  #copy = button("Copy", "copy", () => copyBubble(this.#bubble, this.#text));
  #edit = button("Edit in the new conversation", "edit", () => {
    if (!this.#successor) return;
    editIn(this.#successor, this.#text);
    this.#erase();
  });
  #label = h("span", "", "Its conversation ended before you sent this.");
  #receipt = h("div", "receipt");
  #element = h("div", "outgoing unsent", this.#bubble, this.#receipt);

  /** @param {string} id The list may no longer have this conversation. */
  render(id) {
    const row = findRow(id);
    this.#keys = row ? idsOf(row) : [id];
    this.#text = promptDrafts.load(this.#keys) ?? "";
    this.#successor = row && openSuccessorOf(row);
    setText(this.#bubble, this.#text);
    setChildren(this.#receipt, this.#label, this.#discard, this.#successor ? this.#edit : this.#copy);
    return this.#text.trim() ? this.#element : null;
  }

  #erase() {
    promptDrafts.save(this.#keys, null);
    notifyChange();
  }
}
