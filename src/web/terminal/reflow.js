// Fits a wide screen's text to a narrow window, without its frames and padding, as does src/model/markdown.rs.

/* eslint-disable no-control-regex */
const COLOURS = /\x1b\[[\d;:]*m/g;
const LEFT_FRAME = /^(?:[ │┃║]|\x1b\[[\d;:]*m)+/;
const RIGHT_FRAME = /(?:[\s│┃║]|\x1b\[[\d;:]*m)+$/;
const PADDING = /([ ─━])\1{8,}(?=.)|([─━])\2{8,}/g;
const RULE = "─".repeat(32);

/** @param {string} text Its colours are kept even if it is dropped, since they hold for the text that follows. */
const coloursIn = (text) => text.match(COLOURS)?.join("") ?? "";

/** @param {string} text */
const isBlank = (text) => text.replace(COLOURS, "").trim() === "";

/** @param {string} line */
function withoutFrame(line) {
  const inner = line.replace(RIGHT_FRAME, coloursIn);
  const indent = inner.match(LEFT_FRAME)?.[0] ?? "";
  const text = inner.slice(indent.length);
  if (/^[─-▟]{33,}$/.test(text.replace(COLOURS, ""))) return coloursIn(indent) + RULE + coloursIn(text);
  return (
    indent.replace(/[│┃║]/g, "").replace(/ {17,}/g, " ".repeat(16)) + text.replace(PADDING, (run) => run.slice(0, 3))
  );
}

/** @param {string} screen */
export function reflow(screen) {
  const lines = screen.split("\n").map(withoutFrame);
  const isRepeatedBlank = (/** @type {number} */ index) => isBlank(lines[index]) && isBlank(lines[index - 1] ?? "");
  return lines.map((line, index) => (isRepeatedBlank(index) ? coloursIn(line) : `${line}\n`)).join("");
}

/**
 * Drops the empty rows below the last text, so that the end of the view is where the dialog is.
 * @param {string} screen
 */
export function trimEmptyRows(screen) {
  const lines = screen.split("\n");
  while (lines.length > 0 && isBlank(lines[lines.length - 1])) lines.pop();
  return lines.join("\n");
}
