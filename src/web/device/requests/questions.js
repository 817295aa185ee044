// The form for a request's questions. It sends nothing itself.

/** @import { FieldDraft } from "../core/drafts.js" */
import { h } from "../../ui/dom.js";
import { defaultAnswer, optionContent, questionHeading } from "../../ui/question.js";
import { restoreField, textField } from "../ui/controls.js";
import { whyUnfit } from "./answer-check.js";

/** @type {FieldDraft} */
const EMPTY_DRAFT = { chosen: [], own: "", isOwnChosen: false };

/** @param {Question} question */
function createTextInput({ options, secret }) {
  const label = options.length > 0 ? "Something else…" : "Your answer";
  if (secret) return h("input", { type: "password", autocomplete: "off", placeholder: label, ariaLabel: label });
  return textField(label);
}

/**
 * @param {Question} question
 * @returns {FieldDraft}
 */
function initialDraft(question) {
  const answer = defaultAnswer(question);
  const own = answer.find((text) => !question.options.includes(text)) ?? "";
  return { chosen: answer, own, isOwnChosen: own !== "" };
}

/** @param {Question} question */
function createField(question) {
  const { options, multiple, secret, free_text: takesText } = question;
  // Radio buttons are grouped by name, and one question may be on the page twice.
  const name = `question-${Math.random()}`;
  const type = multiple ? "checkbox" : "radio";
  const inputs = options.map(() => h("input", { type, name }));
  const ownText = createTextInput(question);
  const ownInput = h("input", { type, name, ariaLabel: "Your own words", hidden: options.length === 0 });
  ownText.addEventListener("input", () => (ownInput.checked = ownText.value.trim() !== ""));
  // A radio button cannot be unchecked, so an optional question needs one that stands for no answer.
  const needsEmptyChoice = question.required === false && !multiple && options.length > 0;

  const ownWords = () => (secret ? ownText.value : ownText.value.trim());
  const written = () => (ownInput.checked && ownWords() ? [ownWords()] : []);
  const chosen = () => options.filter((_, index) => inputs[index].checked);
  const answer = () => [...chosen(), ...written()];
  /** @param {FieldDraft} draft */
  function restore(draft) {
    options.forEach((option, index) => (inputs[index].checked = draft.chosen.includes(option)));
    if (ownText instanceof HTMLInputElement) return;
    ownInput.checked = draft.isOwnChosen;
    restoreField(ownText, draft.own);
  }
  restore(initialDraft(question));

  return {
    element: h(
      "fieldset",
      "",
      h("legend", "question-heading", ...questionHeading(question, multiple ? "choose any" : "")),
      ...inputs.map((input, index) => h("label", "option", input, optionContent(question, index))),
      takesText && h("div", "option own", ownInput, ownText),
      needsEmptyChoice && h("label", "option empty muted", h("input", { type, name }), "No answer"),
    ),
    answer,
    whyUnfit: () => whyUnfit(question, answer()),
    // A draft is stored, so it has no secret in it.
    draft: () => (secret ? EMPTY_DRAFT : { chosen: chosen(), own: ownText.value, isOwnChosen: ownInput.checked }),
    restore,
  };
}

/** @param {Question[]} questions */
export function createQuestionForm(questions) {
  const fields = questions.map(createField);
  return {
    /** A card builds a new form when this changes. */
    key: JSON.stringify(questions),
    element: h("fieldset", "questions", ...fields.map((field) => field.element)),
    answers: () => fields.map((field) => field.answer()),
    /** This is an empty string once the form can be sent. */
    whyUnfit: () => fields.map((field) => field.whyUnfit()).find(Boolean) ?? "",
    draft: () => fields.map((field) => field.draft()),
    /** @param {FieldDraft[]} drafts */
    restore: (drafts) => drafts.forEach((draft, index) => fields[index]?.restore(draft)),
  };
}
