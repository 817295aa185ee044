// Writes a review as one prompt.

import { verbatimLine, visibleCode } from "../../ui/text.js";

/** @typedef {import("./placement.js").Placement} Placement */

/** The prompt begins with our own words, so that no agent takes a remark or a path for a command. */
const INTRODUCTION =
  "Here is my review of the changes. Each fenced block quotes a line of code, and my comment follows it.";

/** @type {(text: string, least: number) => string} No run of backticks in the text can close this one. */
function fenceFor(text, least) {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return "`".repeat(Math.max(least, longest + 1));
}

/** @param {string} path */
function quotePath(path) {
  const fence = fenceFor(path, 1);
  const padding = fence.length > 1 ? " " : "";
  return [fence, verbatimLine(path), fence].join(padding);
}

/** @type {(placement: Placement, index: number) => string} */
function describeComment({ comment, path, number, isCurrent }, index) {
  const side = comment.side === "old" ? "old side, a removed line" : "new side";
  const doubt = isCurrent ? "" : " The file may have changed since I read it, so the line may have moved or gone.";
  const code = visibleCode(comment.code);
  const fence = fenceFor(code, 3);
  const heading = `Comment ${index + 1}: ${quotePath(path)}, line ${number} (${side}).${doubt}`;
  return [heading, fence, code, fence, comment.text.trim()].join("\n");
}

/** @type {(placements: Placement[], remark: string, root?: string) => string} */
export function reviewPrompt(placements, remark, root) {
  // The agent may work in a folder below the top of the repository.
  const start = root ? `${INTRODUCTION} Paths are relative to ${quotePath(root)}.` : INTRODUCTION;
  return [start, remark && `Overall: ${remark}`, ...placements.map(describeComment)].filter(Boolean).join("\n\n");
}
