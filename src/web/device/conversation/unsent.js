// Keeps a prompt within reach when its conversation can no longer take it, as after /clear.

import { linkTo, pushRoute } from "../../core/route.js";
import { findRow, findSuccessor } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { attachedNames } from "../../ui/attached-names.js";
import { button, h, patchChildren, setChildren } from "../../ui/dom.js";
import { plural } from "../../ui/text.js";
import { loadDraft, moveDraft, saveDraft } from "../core/drafts.js";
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

/** @type {(from: Row, to: Row) => void} A draft follows the user to the conversation that has taken over its pane. */
export function carryDraft(from, to) {
  if (openSuccessorOf(from) === to) moveDraft(from.id, to.id);
}

/** @param {Row} row */
export const openComposerOf = (row) => pushRoute({ c: row.id, view: "transcript", at: "" });

/** @param {Row} row Moves its whole draft to the conversation that has taken over its pane, and goes there. */
export function editInSuccessor(row) {
  const successor = openSuccessorOf(row);
  if (!successor) return;
  moveDraft(row.id, successor.id);
  openComposerOf(successor);
}

/** @type {(id: string, count: number) => OptionalElement} Comments are sent only from the tab that shows them. */
export function linkToComments(id, count) {
  const href = linkTo({ c: id, view: "changes", at: "" });
  return count > 0 && h("a", { className: "waiting-comments", href }, `${plural(count, "unsent comment")} in Changes`);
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
  #id = "";
  #bubble = h("p", "bubble plain");
  #discard = tapGuard.button("Discard", "quiet discard", () => {
    saveDraft(this.#id, {});
    notifyChange();
  });
  #copy = button("Copy", "copy", () => copyBubble(this.#bubble, loadDraft(this.#id).text));
  #edit = button("Edit in the new conversation", "edit", () => {
    const row = findRow(this.#id);
    if (row) editInSuccessor(row);
  });
  #label = h("span", "", "Its conversation ended before you sent this.");
  #receipt = h("div", "receipt");
  #element = h("div", "outgoing unsent", this.#bubble, this.#receipt);

  /** @param {string} id The list may no longer have this conversation. */
  render(id) {
    this.#id = id;
    const row = findRow(id);
    const { text, attachments, comments } = loadDraft(id);
    const parts = [text.trim() && h("span", "", text), attachedNames(attachments), linkToComments(id, comments.length)];
    patchChildren(this.#bubble, ...parts);
    const action = row && openSuccessorOf(row) ? this.#edit : text && this.#copy;
    setChildren(this.#receipt, this.#label, this.#discard, action);
    return parts.some(Boolean) ? this.#element : null;
  }
}
