// The form for a request's questions. It sends nothing itself.

/** @import { Question } from "../../types.js" */
/** @import { FieldDraft } from "../core/answer-drafts.js" */
import { h, verbatim } from "../../ui/dom.js";
import { changed } from "../../core/store.js";
import { restoreField, textField } from "../ui/controls.js";

let groups = 0;

/** @param {Question} question */
function fieldFor({ text, options, multiple, free_text: isFree }) {
  const name = `question-${++groups}`;
  const box = () => Object.assign(h("input"), { type: multiple ? "checkbox" : "radio", name });
  const boxes = options.map(box);
  const own = textField(options.length > 0 ? "Something else…" : "Your answer");
  const ownBox = Object.assign(box(), { ariaLabel: "Your own words", hidden: options.length === 0 });
  own.addEventListener("input", () => (ownBox.checked = own.value.trim() !== ""));
  const element = h(
    "fieldset",
    "",
    h("legend", "plain", verbatim(text), multiple && h("span", "muted", " Choose any.")),
    ...options.map((option, index) => h("label", "option plain", boxes[index], verbatim(option))),
    isFree && h("div", "option own", ownBox, own),
  );
  const written = () => (ownBox.checked && own.value.trim() ? [own.value.trim()] : []);
  const chosen = () => options.filter((_, index) => boxes[index].checked);
  return {
    element,
    answer: () => [...chosen(), ...written()],
    draft: () => ({ chosen: chosen(), own: own.value, isOwnChosen: ownBox.checked }),
    /** @param {FieldDraft} draft */
    restore(draft) {
      options.forEach((option, index) => (boxes[index].checked = draft.chosen.includes(option)));
      ownBox.checked = draft.isOwnChosen;
      restoreField(own, draft.own);
    },
  };
}

export class QuestionForm {
  #questions;
  #fields;

  /** @param {Question[]} questions */
  constructor(questions) {
    this.#questions = JSON.stringify(questions);
    this.#fields = questions.map(fieldFor);
    this.element = h("fieldset", "questions", ...this.#fields.map((field) => field.element));
    this.element.addEventListener("input", changed);
  }

  /** @param {Question[]} questions */
  asks(questions) {
    return JSON.stringify(questions) === this.#questions;
  }

  answers() {
    return this.#fields.map((field) => field.answer());
  }

  draft() {
    return this.#fields.map((field) => field.draft());
  }

  /** @param {FieldDraft[]} drafts */
  restore(drafts) {
    drafts.forEach((draft, index) => this.#fields[index]?.restore(draft));
  }

  isComplete() {
    return this.answers().every((answer) => answer.length > 0);
  }
}
