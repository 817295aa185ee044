// A card shows one request, and after its last line the ways to answer it.

import { linkTo } from "../../core/route.js";
import { notifyChange } from "../../core/store.js";
import { diffLines } from "../../ui/diff.js";
import { button, h, patchChildren, setChildren, setText } from "../../ui/dom.js";
import { indentArguments, requestContent } from "../../ui/request.js";
import { actsOf, forgetAct, performAct, SHOW_OUTCOME_MS } from "../core/acts.js";
import { answerDrafts } from "../core/drafts.js";
import { mayAct, whyDisabled } from "../core/permissions.js";
import { answerTo } from "../core/requests.js";
import { restoreField, setMessage, textField } from "../ui/controls.js";
import { ReceiptLine } from "../ui/receipt.js";
import { tapGuard } from "../ui/tap-guard.js";
import { createQuestionForm } from "./questions.js";

/** This is about a phone's screen. A longer request is answered on the requests tab. */
const MAX_LINES = 24;
const CHARACTERS_PER_LINE = 40;

/** @param {OpenRequest} request */
export function isLong({ text, diff, questions, source, reason, other_arguments: otherArguments, warnings = [] }) {
  const subject = [indentArguments(text, source), ...diffLines(diff ?? "", text)];
  const lines = [subject, reason ?? [], otherArguments ?? [], warnings].flat().join("\n").split("\n");
  const height = lines.reduce((sum, line) => sum + Math.ceil((line.length || 1) / CHARACTERS_PER_LINE), 0);
  return questions.length === 0 && height > MAX_LINES;
}

/** @param {OpenRequest} request */
const canBeAccepted = (request) => Boolean(request.answerable) && !request.deny_only && !request.clipped;

/**
 * Says why a request has closed without an answer from this device.
 * @param {Row} row
 * @param {number} closedAt
 */
function describeClosing(row, closedAt) {
  /** @param {Act} act */
  const isRecentStop = (act) =>
    act.method === "turn.interrupt" && act.state !== "dropped" && Math.abs(closedAt - act.changedAt) < SHOW_OUTCOME_MS;
  return actsOf(row).some(isRecentStop) ? "You stopped the agent." : "Answered elsewhere, or withdrawn.";
}

/** @type {(row: Row, request: OpenRequest, takesKeys: boolean) => string} */
function whyUnanswerable(row, request, takesKeys) {
  if (request.answerable) return whyDisabled(row, "respond");
  // No bridge would help with a dialog that only the screen shows.
  const cause = request.kind !== "dialog" && whyDisabled(row, "respond");
  return cause || (takesKeys ? "This card cannot answer it." : "Only the agent's own terminal can answer this.");
}

export class Card {
  #content = h("div");
  #footer = h("footer", { oninput: () => this.#saveDraft() });
  #element = h("article", "", this.#content, this.#footer);
  #message = textField("Tell the agent why (optional)");
  #approve = tapGuard.button("Approve", "primary approve", () => this.#respond({ decision: "approve" }));
  #remember = tapGuard.button("", "remember", () => {
    this.#respond({ decision: "approve", remember: true });
  });
  #submit = tapGuard.button("Submit", "primary submit", () => {
    this.#respond({ decision: "answer", answers: this.#form?.answers() });
  });
  #deny = tapGuard.button("Deny", "danger deny", () => {
    this.#respond({ decision: "deny", message: this.#message.value.trim() || undefined });
  });
  #toDeny = button("Deny…", "to-deny", () => this.#setDenying(true));
  #back = button("Back", "back", () => this.#setDenying(false));
  #choices = h("div", "choices");
  #readAll = h("a", "whole", "Read all of it ›");
  #toKeys = h("a", "whole", "Answer it with keys ›");
  #reason = h("p", "reason");
  #whyNotAccepted = h("p", "unfit muted");
  #receipt = new ReceiptLine();
  /** @type {?ReturnType<typeof createQuestionForm>} */
  #form = null;

  #requestId = "";
  #contentKey = "";
  /** This is the draft as JSON. Another card for the same request may have saved a newer one. */
  #shownDraft = "";
  #isLong = false;
  #isDenying = false;
  /** @type {(answer: ActParams) => void} */
  #respond = () => {};

  /**
   * @param {DeviceState} state
   * @param {{ row: Row, request: OpenRequest, closedAt: number, index: number, count: number, hasRoom: boolean }} props
   */
  render(state, { row, request, closedAt, index, count, hasRoom }) {
    const act = answerTo(row, request);
    this.#requestId = request.id;
    this.#respond = (answer) => {
      if (act) forgetAct(act);
      const hasSecret = Boolean(answer.answers) && request.questions.some((question) => question.secret);
      performAct("request.respond", { target: row.id, request_id: request.id, ...answer }, { hasSecret });
    };
    this.#updateContent(request, { index, count });
    this.#restoreDraft();

    const takesKeys = !closedAt && !request.answerable && !whyDisabled(row, "keys");
    const reason = closedAt ? describeClosing(row, closedAt) : whyUnanswerable(row, request, takesKeys);
    const isAnswerable = !reason && (!act || act.state === "dropped");
    const isFolded = this.#isLong && !hasRoom;
    const showsChoices = isAnswerable && !isFolded;
    const accept = this.#form ? this.#submit : this.#approve;
    if (this.#isDenying) setChildren(this.#choices, this.#back, this.#deny);
    else setChildren(this.#choices, this.#toDeny, canBeAccepted(request) && accept);
    if (this.#form) this.#form.element.disabled = !isAnswerable;
    const whyUnfit = this.#form?.whyUnfit() ?? "";
    this.#submit.disabled = whyUnfit !== "";
    setText(this.#whyNotAccepted, request.deny_only ? "Only the agent's own terminal can agree to this." : whyUnfit);
    this.#readAll.href = linkTo({ c: row.id, view: "requests", at: "" });
    this.#toKeys.href = linkTo({ c: row.id, view: "terminal", at: "" });
    this.#element.className = `request ${request.kind}${isFolded ? " folded" : ""}${closedAt ? " gone" : ""}`;
    setMessage(this.#reason, reason);
    setChildren(
      this.#footer,
      this.#form?.element,
      isFolded && !closedAt && this.#readAll,
      act ? this.#receipt.render(state, act) : reason && this.#reason,
      showsChoices && this.#isDenying && request.takes_message !== false && this.#message,
      showsChoices && !this.#isDenying && this.#whyNotAccepted.textContent && this.#whyNotAccepted,
      takesKeys && this.#toKeys,
      showsChoices && this.#choices,
      showsChoices && !this.#isDenying && request.can_remember && canBeAccepted(request) && this.#remember,
    );
    return this.#element;
  }

  /**
   * @param {OpenRequest} request
   * @param {{ index: number, count: number }} position
   */
  #updateContent(request, position) {
    const hasForm = mayAct() && ["question", "dialog"].includes(request.kind) && canBeAccepted(request);
    const contentKey = JSON.stringify([request, position, hasForm]);
    if (contentKey === this.#contentKey) return;
    this.#contentKey = contentKey;
    this.#isLong = isLong(request);
    setText(this.#toDeny, request.kind === "dialog" ? "Close…" : "Deny…");
    setText(this.#deny, request.kind === "dialog" ? "Press Esc" : "Deny");
    setText(this.#remember, `Approve, and allow the rule ${request.rule?.lasts}`);
    if (!hasForm) this.#form = null;
    else if (this.#form?.key !== JSON.stringify(request.questions)) this.#form = createQuestionForm(request.questions);
    // The form may be new, and so be without its draft.
    this.#shownDraft = "";
    patchChildren(this.#content, ...requestContent(request, { ...position, showsQuestions: !hasForm }));
    tapGuard.reset(this.#footer);
  }

  #saveDraft() {
    const draft = { message: this.#message.value, isDenying: this.#isDenying, fields: this.#form?.draft() ?? [] };
    this.#shownDraft = JSON.stringify(draft);
    answerDrafts.save([this.#requestId], draft);
    notifyChange();
  }

  #restoreDraft() {
    const draft = answerDrafts.load([this.#requestId]);
    if (!draft || JSON.stringify(draft) === this.#shownDraft) return;
    this.#shownDraft = JSON.stringify(draft);
    this.#isDenying = draft.isDenying;
    restoreField(this.#message, draft.message);
    this.#form?.restore(draft.fields);
  }

  /** @param {boolean} isDenying */
  #setDenying(isDenying) {
    this.#isDenying = isDenying;
    this.#saveDraft();
    // The button is on the page only after the render that has just been queued.
    queueMicrotask(() => (isDenying ? this.#back : this.#toDeny).focus({ preventScroll: true }));
  }
}
