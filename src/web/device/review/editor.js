// The sheet in which a comment is written. Every key is saved, so closing it loses nothing.

import { button, h } from "../../ui/dom.js";
import { verbatimLine, visibleCode } from "../../ui/text.js";
import { commentsOf, randomId, saveComments } from "../core/drafts.js";
import { restoreField, textField } from "../ui/controls.js";
import { showSheet } from "../ui/sheet.js";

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
    if (!known) id = randomId();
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
