// Says where each comment belongs in the changes that are on the screen.

import { findLine } from "./anchor.js";

/** @typedef {import("../../changes/reading.js").Reading} Reading */
/** @typedef {import("../../changes/reading.js").Part} Part */
/** @typedef {import("../../changes/parse-diff.js").DiffLine} DiffLine */
/**
 * @typedef {object} Placement
 * @property {ReviewComment} comment
 * @property {ChangedFile} [file] This is missing if the list does not have the file.
 * @property {DiffLine} [line]
 * @property {string} path
 * @property {number} number
 * @property {boolean} isCurrent The line had this number when the tree was last checked.
 * @property {string} problem This says why the comment has no line, once that is known.
 */

/** @type {WeakMap<Part, Map<string, DiffLine | undefined>>} Each render places every comment. */
const foundLines = new WeakMap();

/** @type {(diff: Part, comment: ReviewComment) => DiffLine | undefined} */
function lineOf(diff, comment) {
  const found = foundLines.get(diff) ?? new Map();
  foundLines.set(diff, found);
  if (!found.has(comment.id))
    found.set(comment.id, findLine(diff.lines ?? [], comment, diff.version === comment.version));
  return found.get(comment.id);
}

/** @type {(changes: ?Changes, path: string) => ChangedFile | undefined} */
const findFile = (changes, path) =>
  changes?.files.find((file) => file.path === path) ?? changes?.files.find((file) => file.old_path === path);

/** @type {(reading: Reading, comment: ReviewComment) => Placement} */
function place(reading, comment) {
  const file = findFile(reading.shown, comment.path);
  const diff = file && reading.need(file, "diff");
  const line = diff && lineOf(diff, comment);
  const path = file?.path ?? comment.path;
  const version = line ? diff.version : comment.version;
  let problem = "";
  if (reading.shown && !file) problem = "Its file is not among these changes.";
  if (diff?.lines && !line) problem = "The file has changed, and this line cannot be found for certain.";
  const isCurrent = findFile(reading.latest, path)?.version === version;
  return { comment, file, line, path, number: line?.[comment.side] ?? comment.line, isCurrent, problem };
}

/** @type {(reading: Reading, comments: ReviewComment[]) => Placement[]} They come in the order of files and lines. */
export const placeComments = (reading, comments) =>
  comments
    .map((comment) => place(reading, comment))
    .sort((a, b) => a.path.localeCompare(b.path) || a.number - b.number);
