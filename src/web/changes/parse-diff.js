// Reads the unified diff of one file into numbered lines.

/**
 * @typedef {object} DiffLine
 * @property {"added" | "removed" | "context" | "hunk" | "note"} kind
 * @property {string} text It has no sign.
 * @property {number} old This is the line's number in the old file, or 0 if it is not there.
 * @property {number} new
 */

const HUNK_HEADING = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
/** The list of files already says what these headers do. */
const REPEATS_LIST =
  /^(diff --git |index |--- |\+\+\+ |rename |(dis)?similarity |(new|deleted) file mode 100644|Binary )/;

/** @param {DiffLine} line */
export const isCode = (line) => line.old > 0 || line.new > 0;

/** @param {string} diff A line of code can look like a header, so each hunk's lines are counted. */
export function parseDiff(diff) {
  /** @type {DiffLine[]} */
  const lines = [];
  const next = { old: 0, new: 0 };
  const end = { old: 0, new: 0 };
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const heading = HUNK_HEADING.exec(text);
    const isInHunk = next.old < end.old || next.new < end.new;
    if (heading) {
      next.old = Number(heading[1]);
      next.new = Number(heading[3]);
      end.old = next.old + Number(heading[2] ?? 1);
      end.new = next.new + Number(heading[4] ?? 1);
      lines.push({ kind: "hunk", text, old: 0, new: 0 });
    } else if (isInHunk && text.startsWith("+")) {
      lines.push({ kind: "added", text: text.slice(1), old: 0, new: next.new++ });
    } else if (isInHunk && text.startsWith("-")) {
      lines.push({ kind: "removed", text: text.slice(1), old: next.old++, new: 0 });
    } else if (isInHunk && !text.startsWith("\\")) {
      lines.push({ kind: "context", text: text.slice(1), old: next.old++, new: next.new++ });
    } else if (text && !REPEATS_LIST.test(text)) {
      lines.push({ kind: "note", text: text.replace(/^\\ /, ""), old: 0, new: 0 });
    }
  }
  return lines;
}
