// The form for a request's questions. It sends nothing itself.

/** @import { FieldDraft } from "../core/drafts.js" */
import { h } from "../../ui/dom.js";
import { verbatim } from "../../ui/text.js";
import { restoreField, textField } from "../ui/controls.js";

/** @param {Question} question */
function createField({ text, options, multiple, free_text: takesText }) {
  // Radio buttons are grouped by name, and one question may be on the page twice.
  const name = `question-${Math.random()}`;
  const type = multiple ? "checkbox" : "radio";
  const inputs = options.map(() => h("input", { type, name }));
  const ownText = textField(options.length > 0 ? "Something else…" : "Your answer");
  const ownInput = h("input", { type, name, ariaLabel: "Your own words", hidden: options.length === 0 });
  ownText.addEventListener("input", () => (ownInput.checked = ownText.value.trim() !== ""));
  const written = () => (ownInput.checked && ownText.value.trim() ? [ownText.value.trim()] : []);
  const chosen = () => options.filter((_, index) => inputs[index].checked);
  return {
    element: h(
      "fieldset",
      "",
      h("legend", "plain", verbatim(text), multiple && h("span", "muted", " Choose any.")),
      ...options.map((option, index) => h("label", "option plain", inputs[index], verbatim(option))),
      takesText && h("div", "option own", ownInput, ownText),
    ),
    answer: () => [...chosen(), ...written()],
    draft: () => ({ chosen: chosen(), own: ownText.value, isOwnChosen: ownInput.checked }),
    /** @param {FieldDraft} draft */
    restore(draft) {
      options.forEach((option, index) => (inputs[index].checked = draft.chosen.includes(option)));
      ownInput.checked = draft.isOwnChosen;
      restoreField(ownText, draft.own);
    },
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
    draft: () => fields.map((field) => field.draft()),
    /** @param {FieldDraft[]} drafts */
    restore: (drafts) => drafts.forEach((draft, index) => fields[index]?.restore(draft)),
  };
}
