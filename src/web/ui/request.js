// Shows what an agent asks, verbatim and whole. Nothing here is clamped, or scrolls by itself.

import { h } from "./dom.js";
import { requestLabel } from "./labels.js";
import { verbatim } from "./text.js";

/** @param {string} line */
function diffLineClass(line) {
  if (line.startsWith("+")) return "added";
  if (line.startsWith("-")) return "removed";
  return line.startsWith("@@") ? "hunk" : "";
}

/** @param {string} text Its lines are numbered, so that a line that only wraps cannot pass for two, nor two for one. */
function textBlock(text) {
  const lines = verbatim(text).split("\n");
  return h("pre", lines.length > 1 ? "lines numbered" : "lines", ...lines.map((line) => h("span", "", line)));
}

/** @param {string} diff */
function diffBlock(diff) {
  const lines = verbatim(diff).replace(/\n$/, "").split("\n");
  return h("pre", "lines diff", ...lines.map((line) => h("span", diffLineClass(line), line)));
}

/** @param {Question} question */
function questionBlock({ text, options, multiple, free_text: takesText }) {
  const choice = `${multiple ? "Any of these" : "One of these"}${takesText ? ", or your own words" : ""}`;
  return h(
    "div",
    "question",
    h("p", "plain", verbatim(text)),
    options.length > 0 && h("ol", "", ...options.map((option) => h("li", "plain", verbatim(option)))),
    options.length > 0 && h("p", "muted", choice),
  );
}

/**
 * @param {OpenRequest | Entry} request
 * @param {boolean} [showsQuestions] This is false where a form shows them.
 */
export function requestBlocks({ text, diff, questions = [] }, showsQuestions = true) {
  const repeatsQuestions = text === questions.map((question) => question.text).join("\n");
  const blocks = showsQuestions ? questions.map(questionBlock) : [];
  return [!repeatsQuestions && textBlock(text), diff && diffBlock(diff), ...blocks];
}

/**
 * @param {OpenRequest} request
 * @param {{ index: number, count: number, showsQuestions?: boolean }} options
 */
export function requestContent(request, { index, count, showsQuestions }) {
  const isUnknown = !request.text && !request.diff && request.questions.length === 0;
  return [
    h("div", "bar", h("h2", "", requestLabel(request)), count > 1 && h("span", "muted", `${index + 1} of ${count}`)),
    ...requestBlocks(request, showsQuestions),
    isUnknown && h("p", "", "The agent's record does not say what. Its terminal does."),
    request.clipped && h("p", "gap", "This is too long and has been cut. Read the rest in the agent's terminal."),
  ];
}
