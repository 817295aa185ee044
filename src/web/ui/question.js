// The words of one question, which a request's text and a device's form both show.

import { h } from "./dom.js";
import { capitalize, verbatim, verbatimLine } from "./text.js";

/** @param {Question} question */
export const defaultAnswer = (question) => [question.default ?? []].flat();

/** @type {(least: number | null | undefined, most: number | null | undefined, unit: string) => string} */
function rangeInWords(least, most, unit) {
  const hasLeast = typeof least === "number";
  const hasMost = typeof most === "number";
  if (hasLeast && hasMost) return `${least} to ${most}${unit}`;
  if (hasLeast) return `at least ${least}${unit}`;
  return hasMost ? `at most ${most}${unit}` : "";
}

/** @param {Question} question These are the words of `AnswerLimits::in_words` in src/model/question.rs. */
export function limitsInWords({ limits }) {
  if (!limits) return [];
  const parts = [
    limits.type === "integer" && "a whole number",
    limits.type === "number" && "a number",
    rangeInWords(limits.minimum, limits.maximum, ""),
    rangeInWords(limits.min_length, limits.max_length, " characters"),
    rangeInWords(limits.min_items, limits.max_items, " choices"),
    limits.format && `format: ${limits.format}`,
    limits.pattern && `pattern: ${limits.pattern}`,
  ];
  return parts.filter(Boolean);
}

/**
 * Returns the question with its header, its description and its rules.
 * @param {Question} question
 * @param {string} choice It says how many of the options may be chosen, where that needs saying.
 */
export function questionHeading(question, choice) {
  const initial = defaultAnswer(question).join(", ");
  const rules = [
    choice,
    ...limitsInWords(question),
    initial && `default: ${initial}`,
    question.required === false && "optional",
  ];
  const hint = capitalize(verbatimLine(rules.filter(Boolean).join("; ")));
  // A dialog's words can fill a screen, which would be hard to read in bold.
  const [firstLine, ...otherLines] = verbatim(question.text).split("\n");
  return [
    question.header && h("span", "header muted", verbatimLine(question.header)),
    h("span", "text plain", firstLine),
    otherLines.length > 0 && h("span", "plain", otherLines.join("\n")),
    question.description && h("span", "description plain", verbatim(question.description)),
    hint && h("span", "rules muted", hint),
  ];
}

/**
 * Returns an option's label with its description below it.
 * @param {Question} question
 * @param {number} index
 */
export function optionContent({ options, descriptions = [] }, index) {
  const label = options[index];
  const description = descriptions[index] !== label && descriptions[index];
  return h(
    "span",
    "option-text",
    h("span", "plain", verbatim(label)),
    description && h("span", "description plain", verbatim(description)),
  );
}

/** @param {Question} question */
export function questionBlock(question) {
  const { options, multiple, free_text: takesText } = question;
  const choice = `${multiple ? "any of these" : "one of these"}${takesText ? ", or your own words" : ""}`;
  return h(
    "div",
    "question",
    h("p", "question-heading", ...questionHeading(question, options.length > 0 ? choice : "")),
    options.length > 0 && h("ul", "", ...options.map((_, index) => h("li", "", optionContent(question, index)))),
  );
}
