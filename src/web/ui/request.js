// Shows what an agent asks, verbatim and whole. Nothing here is clamped, or scrolls by itself.

import { diffBlock } from "./diff.js";
import { h } from "./dom.js";
import { requestLabel } from "./labels.js";
import { appendMarkdown } from "./markdown.js";
import { questionBlock } from "./question.js";
import { verbatim } from "./text.js";

/** A longer option might not fit on a line of a small phone. */
const SHORT_OPTION = /((?:^| )-[\w-]{1,22})/;

/** @param {string} line A browser may wrap after any hyphen, which would show `--force` as `--` and `force`. */
function keepOptionsWhole(line) {
  return line.split(SHORT_OPTION).flatMap((part, index) => {
    if (index % 2 === 0) return [part];
    return [part.startsWith(" ") ? " " : "", h("i", "unbroken", part.trimStart())];
  });
}

/** @param {string} text Its lines are numbered, so that a line that only wraps cannot pass for two, nor two for one. */
function textBlock(text) {
  const lines = verbatim(text).split("\n");
  const elements = lines.map((line) => h("span", "", ...keepOptionsWhole(line)));
  return h("pre", lines.length > 1 ? "lines numbered" : "lines", ...elements);
}

/**
 * Returns the text, which is indented if it is the arguments of an MCP server's tool.
 * @param {string} text
 * @param {?string} [server]
 */
export function indentArguments(text, server) {
  if (!server || !text.startsWith("{")) return text;
  try {
    const parsed = JSON.parse(text);
    // Parsing can round a number or drop a repeated key, and the person must see what the tool gets.
    return JSON.stringify(parsed) === text ? JSON.stringify(parsed, null, 2) : text;
  } catch {
    return text;
  }
}

/** @type {(label: string, value?: ?string, className?: string) => OptionalElement} */
const fact = (label, value, className = "") =>
  value && h("div", className, h("dt", "", label), h("dd", "plain", verbatim(value)));

/** @param {RequestFacts} facts These have the labels of `RequestFacts::labelled` in src/model/request.rs. */
function factsBlock({ title, source, cwd, reason, other_arguments: otherArguments, warnings = [] }) {
  const facts = [
    fact("Action", title),
    fact("Server", source),
    fact("Folder", cwd, "folder"),
    fact("Reason", reason),
    fact("Other arguments", otherArguments),
    ...warnings.map((warning) => fact("Warning", warning, "warning")),
  ];
  return facts.some(Boolean) && h("dl", "facts", ...facts);
}

/** @param {RequestFacts} facts The rule comes last, since it can repeat the command and is not what is approved. */
function ruleBlock({ rule }) {
  return rule && h("dl", "facts", fact("Rule offered", `${rule.text} (${rule.lasts})`, "rule"));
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
 * @param {?string} [server]
 */
function subjectBlock({ text, markdown, questions = [] }, server) {
  if (text === questions.map((question) => question.text).join("\n")) return null;
  if (questions.length > 0) return h("p", "introduction plain", verbatim(text));
  const hasHiddenCharacters = verbatim(text) !== text;
  return markdown && !hasHiddenCharacters ? planBlock(text, markdown) : textBlock(indentArguments(text, server));
}

/**
 * @param {OpenRequest | Entry} request
 * @param {boolean} [showsQuestions] This is false where a form shows them.
 */
export function requestBlocks(request, showsQuestions = true) {
  const { text, diff, questions = [] } = request;
  // A request has its facts as fields of its own, and a transcript's entry has them in one field.
  const facts = "role" in request ? request.facts : request;
  return [
    facts && factsBlock(facts),
    subjectBlock(request, facts?.source),
    diff && diffBlock(diff, text),
    facts && ruleBlock(facts),
    ...(showsQuestions ? questions.map(questionBlock) : []),
  ];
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
