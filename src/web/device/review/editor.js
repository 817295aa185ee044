// The sheet in which a comment is written. Every key is saved, so closing it loses nothing.

import { visibleCode } from "../../changes/diff-view.js";
import { idsOf } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { button, h } from "../../ui/dom.js";
import { verbatimLine } from "../../ui/text.js";
import { commentDrafts } from "../core/drafts.js";
import { restoreField, textField } from "../ui/controls.js";
import { showSheet } from "../ui/sheet.js";

/** @param {Row} row */
export const commentsOf = (row) => commentDrafts.load(idsOf(row)) ?? [];

/** @type {(row: Row, comments: ReviewComment[]) => void} */
export function saveComments(row, comments) {
  commentDrafts.save(idsOf(row), comments.length > 0 ? comments : null);
  notifyChange();
}

/** `randomUUID` needs HTTPS. */
export const newCommentId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** @type {(comment: ReviewComment, path: string, number: number) => HTMLElement[]} */
export const quoteLine = (comment, path, number) => [
  h("span", "muted", `${verbatimLine(path)}, ${comment.side === "old" ? "removed line" : "line"} ${number}`),
  h("code", "quoted-line", visibleCode(comment.code)),
];

/** @type {(row: Row, comment: ReviewComment, path: string, number: number) => void} */
export function editComment(row, comment, path, number) {
  let { id } = comment;
  const field = textField("Comment", 3);
  const store = (/** @type {string} */ text) => {
    const comments = commentsOf(row);
    const others = comments.filter((other) => other.id !== id);
    const known = comments.find((other) => other.id === id);
    // Another tab may have sent this comment meanwhile, and what is typed now is then a new one.
    if (!known) id = newCommentId();
    saveComments(row, text.trim() ? [...others, { ...(known ?? comment), id, text }] : others);
  };
  const remove = button("Delete", "delete-comment", () => {
    store("");
    sheet.close();
  });
  const done = button("Done", "primary done", () => sheet.close());
  const quote = h("div", "quote", ...quoteLine(comment, path, number));
  const sheet = showSheet("Comment", quote, field, h("div", "choices", remove, done));
  restoreField(field, comment.text);
  field.addEventListener("input", () => store(field.value));
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) sheet.close();
  });
  field.focus();
}
