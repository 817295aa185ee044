// Says why a form cannot be sent yet. The sidecar checks again, formats and patterns too.

import { limitsInWords } from "../../ui/question.js";
import { verbatimLine } from "../../ui/text.js";

/** @type {(value: number, least?: ?number, most?: ?number) => boolean} */
const isBetween = (value, least, most) => value >= (least ?? -Infinity) && value <= (most ?? Infinity);

/** @type {(limits: NonNullable<Question["limits"]>, text: string) => boolean} */
function isWithin(limits, text) {
  if (limits.type !== "integer" && limits.type !== "number") {
    return isBetween([...text].length, limits.min_length, limits.max_length);
  }
  const value = Number(text);
  const hasType = limits.type === "integer" ? Number.isInteger(value) : Number.isFinite(value);
  return hasType && isBetween(value, limits.minimum, limits.maximum);
}

/**
 * Returns an empty string if the answer will do.
 * @param {Question} question
 * @param {string[]} answer
 */
export function whyUnfit(question, answer) {
  const { options, limits, required } = question;
  const name = `“${verbatimLine(question.text)}”`;
  if (answer.length === 0) return required === false ? "" : `${name} needs an answer.`;
  if (!limits) return "";
  const written = answer.filter((text) => !options.includes(text));
  const hasCount = isBetween(answer.length, limits.min_items, limits.max_items);
  const isFit = hasCount && written.every((text) => isWithin(limits, text));
  return isFit ? "" : `${name} takes ${verbatimLine(limitsInWords(question).join(", "))}.`;
}
