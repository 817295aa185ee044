// Shows what an agent asks, verbatim and whole. Nothing here is clamped, or scrolls by itself.

import { h } from "./dom.js";
import { requestLabel } from "./labels.js";
import { appendMarkdown } from "./markdown.js";
import { questionBlock } from "./question.js";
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

/** @param {RequestFacts} facts These have the labels of `RequestFacts::labelled` in src/model/request.rs. */
function factsBlock({ title, source, cwd, reason, other_arguments: otherArguments, warnings = [], rule }) {
  /** @type {(label: string, value?: ?string, className?: string) => OptionalElement} */
  const fact = (label, value, className = "") =>
    value && h("div", className, h("dt", "", label), h("dd", "plain", verbatim(value)));
  const facts = [
    fact("Action", title),
    fact("Server", source),
    fact("Folder", cwd, "folder"),
    fact("Reason", reason),
    fact("Other arguments", otherArguments),
    ...warnings.map((warning) => fact("Warning", warning, "warning")),
    fact("Rule offered, not granted here", rule && `${rule.text} (${rule.lasts})`, "rule"),
  ];
  return facts.some(Boolean) && h("dl", "facts", ...facts);
}

/**
 * Formatting hides some of a text, so what was written is one tap away.
 * @param {string} text
 * @param {MarkdownNode[]} markdown
 */
function planBlock(text, markdown) {
  const source = h("details", "source", h("summary", "muted", "As written"), textBlock(text));
  return h("div", "plan-text", appendMarkdown(h("div", "markdown"), markdown), source);
}

/**
 * @param {OpenRequest | Entry} request
 * @param {boolean} [showsQuestions] This is false where a form shows them.
 */
export function requestBlocks(request, showsQuestions = true) {
  const { text, markdown, diff, questions = [] } = request;
  // A request has its facts as fields of its own, and a transcript's entry has them in one field.
  const facts = "role" in request ? request.facts : request;
  const repeatsQuestions = text === questions.map((question) => question.text).join("\n");
  const hasHiddenCharacters = verbatim(text) !== text;
  const subject = markdown && !hasHiddenCharacters ? planBlock(text, markdown) : textBlock(text);
  const blocks = showsQuestions ? questions.map(questionBlock) : [];
  return [facts && factsBlock(facts), !repeatsQuestions && subject, diff && diffBlock(diff), ...blocks];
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
    request.blocking === false && h("p", "muted", "The agent works on meanwhile."),
    request.clipped && h("p", "gap", "This is too long and has been cut. Read the rest in the agent's terminal."),
  ];
}
