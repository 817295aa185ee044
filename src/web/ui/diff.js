// Shows a unified diff, with the names of its files set apart from its changes.

import { h } from "./dom.js";
import { verbatim } from "./text.js";

const HUNK_HEADING = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const FILLER = /^(|=+|index 0+\.\.0+( \d+)?)$/;

/** @type {(line: string, path: string) => boolean} */
function onlyRepeatsPath(line, path) {
  const relative = path.replace(/^\//, "");
  const headings = [`--- ${path}`, `+++ ${path}`, `--- a/${relative}`, `+++ b/${relative}`, `Index: ${path}`];
  return headings.includes(line) || line === `diff --git a/${relative} b/${relative}`;
}

/**
 * Returns the lines to show. Those above the first hunk are left out if they say no more than the path does.
 * @param {string} diff
 * @param {string} path It is shown above the diff.
 */
export function diffLines(diff, path) {
  const lines = diff.replace(/\n+$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  return lines.filter((line, index) => index >= firstHunk || !(FILLER.test(line) || onlyRepeatsPath(line, path)));
}

/** @param {string[]} lines A changed line can look like a file's name, so each hunk's lines are counted. */
function classesOf(lines) {
  let oldLinesLeft = 0;
  let newLinesLeft = 0;
  return lines.map((line) => {
    if (line.startsWith("@@")) {
      const counts = HUNK_HEADING.exec(line);
      oldLinesLeft = counts ? Number(counts[1] ?? 1) : Infinity;
      newLinesLeft = counts ? Number(counts[2] ?? 1) : Infinity;
      return "hunk";
    }
    const isInHunk = oldLinesLeft > 0 || newLinesLeft > 0;
    if (!isInHunk && /^(---|\+\+\+) /.test(line)) return "file";
    if (/^[- ]/.test(line)) oldLinesLeft -= 1;
    if (/^[+ ]/.test(line)) newLinesLeft -= 1;
    if (line.startsWith("+")) return "added";
    return line.startsWith("-") ? "removed" : "";
  });
}

/** @param {string} line A tab that indents keeps its width, and has a mark that tells it from spaces. */
function lineContent(line) {
  const [start = "", sign = "", tabs = ""] = /^([-+ ])(\t+)/.exec(line) ?? [];
  const indents = [...tabs].map((tab) => h("i", "indent", tab));
  return [sign, ...indents, verbatim(line.slice(start.length))];
}

/** @type {(diff: string, path: string) => HTMLElement} */
export function diffBlock(diff, path) {
  const lines = diffLines(diff, path);
  const classes = classesOf(lines);
  return h("pre", "lines diff", ...lines.map((line, index) => h("span", classes[index], ...lineContent(line))));
}
