// One request, and after its last line the ways to answer it.

/** @import { Request, Row } from "../../types.js" */
/** @import { Params, Wait } from "../types.js" */
import { arrange, h } from "../../ui/dom.js";
import { RequestCard } from "../../ui/request.js";
import { linkTo } from "../../core/route.js";
import { changed } from "../../core/store.js";
import { forget, perform } from "../core/acts.js";
import { answerDraftOf, keepAnswerDraft } from "../core/answer-drafts.js";
import { mayAct } from "../core/api.js";
import { obstacleTo } from "../core/permissions.js";
import { restoreField, setWords, styledButton, textField } from "../ui/controls.js";
import { QuestionForm } from "./questions.js";
import { ReceiptLine } from "../ui/receipt.js";
import { steadyButton, unsettle } from "../ui/tap-guard.js";
import { answerTo } from "../core/requests.js";

/** About a phone's screen. A longer request is answered on its own tab. */
const LONG_LINES = 24;
const LINE_CHARACTERS = 40;

/** @param {Request} request */
export function isLong({ text, diff, questions }) {
  const heights = `${text}\n${diff ?? ""}`.split("\n").map((line) => Math.ceil((line.length || 1) / LINE_CHARACTERS));
  return questions.length === 0 && heights.reduce((sum, height) => sum + height) > LONG_LINES;
}

export class Card {
  #asked = new RequestCard();
  #drawn = "";
  #requestId = "";
  /** The draft that this card shows, as JSON. Another card for the same request may have stored a newer one. */
  #shownDraft = "";
  #isLong = false;
  #isDenying = false;
  /** @type {?QuestionForm} */
  #form = null;
  /** @type {(answer: Params) => void} */
  #respond = () => {};
  #message = textField("Tell the agent why (optional)");
  #approve = steadyButton("Approve", "primary approve", () => this.#respond({ decision: "approve" }));
  #submit = steadyButton("Submit", "primary submit", () => {
    this.#respond({ decision: "answer", answers: this.#form?.answers() });
  });
  #deny = steadyButton("Deny", "danger deny", () => {
    this.#respond({ decision: "deny", message: this.#message.value.trim() || undefined });
  });
  #toDeny = styledButton("Deny…", "to-deny", () => this.#setDenying(true));
  #back = styledButton("Back", "back", () => this.#setDenying(false));
  #choices = h("div", "choices");
  #whole = h("a", "whole", "Read all of it ›");
  #verdict = h("p", "verdict");
  #receipt = new ReceiptLine();
  #foot = this.#asked.element.appendChild(h("footer"));

  constructor() {
    this.#foot.addEventListener("input", () => this.#keepDraft());
  }

  #keepDraft() {
    const draft = { message: this.#message.value, isDenying: this.#isDenying, fields: this.#form?.draft() ?? [] };
    this.#shownDraft = JSON.stringify(draft);
    keepAnswerDraft(this.#requestId, draft);
  }

  #restoreDraft() {
    const draft = answerDraftOf(this.#requestId);
    if (!draft || JSON.stringify(draft) === this.#shownDraft) return;
    this.#shownDraft = JSON.stringify(draft);
    this.#isDenying = draft.isDenying;
    restoreField(this.#message, draft.message);
    this.#form?.restore(draft.fields);
  }

  /** @param {boolean} isDenying */
  #setDenying(isDenying) {
    this.#isDenying = isDenying;
    this.#keepDraft();
    changed();
    queueMicrotask(() => (isDenying ? this.#back : this.#toDeny).focus({ preventScroll: true }));
  }

  /**
   * @param {Request} request
   * @param {string} place
   */
  #drawAsked(request, place) {
    const hasForm = mayAct() && request.kind === "question" && request.answerable && !request.clipped;
    const drawn = JSON.stringify([request, place, hasForm]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    this.#isLong = isLong(request);
    if (!hasForm) this.#form = null;
    else if (!this.#form?.asks(request.questions)) this.#form = new QuestionForm(request.questions);
    // The form may be new, and so be without its draft.
    this.#shownDraft = "";
    this.#asked.draw(request, place, !hasForm);
    unsettle(this.#foot);
  }

  /** @param {Request} request */
  #controls(request) {
    const yes = request.clipped ? [] : [this.#form ? this.#submit : this.#approve];
    this.#submit.disabled = !this.#form?.isComplete();
    arrange(this.#choices, this.#isDenying ? [this.#back, this.#deny] : [this.#toDeny, ...yes]);
    return this.#isDenying ? [this.#message, this.#choices] : [this.#choices];
  }

  /**
   * @param {Row} row
   * @param {Wait} wait
   * @param {string} place
   * @param {boolean} hasRoom
   */
  draw(row, wait, place, hasRoom) {
    const { request, goneAt } = wait;
    const act = answerTo(row, wait);
    this.#requestId = request.id;
    this.#drawAsked(request, place);
    this.#restoreDraft();
    this.#respond = (answer) => {
      if (act) forget(act);
      perform("request.respond", { target: row.id, request_id: request.id, ...answer });
    };
    const isFolded = this.#isLong && !hasRoom;
    const onlyDesk = request.answerable ? "" : "Only the agent's own terminal can answer this.";
    const why = goneAt ? "Answered elsewhere, or withdrawn." : obstacleTo(row, "respond") || onlyDesk;
    const isOpen = !why && (!act || act.state === "dropped");
    setWords(this.#verdict, why);
    this.#whole.href = linkTo({ c: row.id, view: "requests", at: "" });
    if (this.#form) this.#form.element.disabled = !isOpen;
    this.#asked.element.className = `request ${request.kind}${isFolded ? " folded" : ""}${goneAt ? " gone" : ""}`;
    const parts = [
      this.#form?.element,
      isFolded && !goneAt && this.#whole,
      act ? this.#receipt.draw(act) : why && this.#verdict,
      ...(isOpen && !isFolded ? this.#controls(request) : []),
    ];
    arrange(
      this.#foot,
      parts.filter((part) => part instanceof Element),
    );
    return this.#asked.element;
  }
}
