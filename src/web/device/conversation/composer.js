// The composer is where a prompt is written. Its buttons say what will happen to the prompt.

import { idsOf } from "../../core/rows.js";
import { button, h, patchChildren, setChildren, setText } from "../../ui/dom.js";
import { actsOf, performAct } from "../core/acts.js";
import { attachmentsOf, commentsOf, promptDrafts, saveAttachments } from "../core/drafts.js";
import { whyDisabled } from "../core/permissions.js";
import { state } from "../core/store.js";
import { fitHeight, iconButton, restoreField, setMessage, textField } from "../ui/controls.js";
import { tapGuard } from "../ui/tap-guard.js";
import { Attachments } from "./attachments.js";
import { editInSuccessor, linkToComments, openSuccessorOf } from "./unsent.js";

const hasKeyboard = matchMedia("(pointer: fine)");

/** @param {Row} row */
const isBusy = (row) => row.status !== "idle";

/** @param {Row} row A resume that may still be on its way is tried again from its receipt, under its own id. */
const isBeingResumed = (row) =>
  actsOf(row).some(({ method, state }) => method === "conversation.resume" && (state === "lost" || state === "queued"));

export class Composer {
  #field = textField("Message");
  #attachments = new Attachments(this.#field);
  #send = iconButton("Send", "M12 19V5M6 11l6-6 6 6", () => this.#submit("idle"));
  #sendReview = button("Send review", "primary send-review", () => this.#submit("idle"));
  #steer = button("Steer now", "steer", () => this.#submit("steer"));
  #queue = button("Queue for later", "primary queue", () => this.#submit("queue"));
  #choices = h("div", "choices", this.#steer, this.#queue);
  #resume = tapGuard.button("Resume", "primary resume-conversation", () => this.#submitResume());
  #moveDraft = button("Edit in the new conversation", "move-draft", () => editInSuccessor(this.#row));
  #commentsLink = h("p", "hint");
  #hint = h("p", "muted hint");
  #line = h("div", "line", this.#attachments.button, this.#field, this.#send, this.#sendReview);
  #element = h("div", "composer");
  #row;
  #onSend;

  /**
   * @param {Row} row
   * @param {() => void} onSend
   */
  constructor(row, onSend) {
    this.#row = row;
    this.#onSend = onSend;
    this.#send.classList.add("primary", "send");
    this.#field.addEventListener("input", () => this.#saveDraft());
    this.#field.addEventListener("keydown", (event) => {
      const sends = hasKeyboard.matches ? !event.shiftKey : event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !sends || event.isComposing) return;
      event.preventDefault();
      // The conversation may have ended while this was typed, and a key must not start an agent unawares.
      if (this.#row.status === "ended") return;
      this.#submit(isBusy(this.#row) ? "queue" : "idle");
    });
  }

  /** @param {Row} row */
  render(row) {
    this.#row = row;
    // Another tab, or a draft that was moved here, may have changed what is stored.
    const draft = promptDrafts.load(idsOf(row)) ?? "";
    if (draft !== this.#field.value) restoreField(this.#field, draft);
    this.#send.hidden = true;
    this.#sendReview.hidden = true;
    if (row.status === "ended") return this.#renderEnded(row);
    const review = this.#review;
    const hint = whyDisabled(this.#row, "prompt");
    const isReady = this.#isComplete && !hint;
    const offersChoice = isReady && isBusy(row);
    const send = review ? this.#sendReview : this.#send;
    this.#setPlaceholder(row.status === "blocked" ? "Message for afterwards" : "Message");
    send.hidden = offersChoice;
    send.disabled = !isReady;
    this.#steer.hidden = row.status !== "working" && row.status !== "idle";
    setMessage(this.#hint, hint);
    const tray = this.#attachments.render(row);
    setChildren(this.#element, this.#hint, this.#renderComments(), tray, this.#line, offersChoice && this.#choices);
    return this.#element;
  }

  /** @param {Row} row */
  #renderEnded(row) {
    const problem = whyDisabled(row, "resume");
    this.#setPlaceholder("Message");
    setText(this.#resume, this.#resumeSendsDraft ? "Resume and send" : "Resume");
    this.#resume.toggleAttribute("disabled", problem !== "" || isBeingResumed(row));
    const order = this.#hasAttachments ? " Resume it first, and then send this with its attachments." : "";
    setMessage(this.#hint, problem || `This conversation has ended.${order}`);
    const canMoveDraft = this.#hasContent && openSuccessorOf(row) !== undefined;
    setChildren(
      this.#element,
      this.#hint,
      this.#renderComments(),
      this.#attachments.render(row),
      this.#line,
      canMoveDraft && this.#moveDraft,
      this.#resume,
    );
    return this.#element;
  }

  #renderComments() {
    if (this.#review) return this.#review.summary;
    patchChildren(this.#commentsLink, linkToComments(this.#row.id, commentsOf(this.#row).length));
    return this.#commentsLink.firstChild && this.#commentsLink;
  }

  /** Comments go with a prompt only from the tab that shows them. */
  get #review() {
    return state.review?.hasCommentsFor(this.#row) ? state.review : null;
  }

  get #hasContent() {
    return this.#field.value.trim() !== "" || this.#review !== null || this.#hasAttachments;
  }

  get #hasAttachments() {
    return attachmentsOf(this.#row).length > 0;
  }

  /** A resume takes no attachments, so a draft that has some stays whole until the agent runs. */
  get #resumeSendsDraft() {
    return this.#isComplete && !this.#hasAttachments;
  }

  /** The Changes tab is still loading, and a remark must not go without its comments. */
  get #awaitsReview() {
    return state.route.view === "changes" && !this.#review && commentsOf(this.#row).length > 0;
  }

  get #isComplete() {
    return this.#hasContent && !this.#awaitsReview && this.#attachments.areUploaded(this.#row);
  }

  /** @param {string} text */
  #setPlaceholder(text) {
    this.#field.placeholder = this.#review ? "Overall remark" : text;
  }

  /** @param {Row} row */
  isFor(row) {
    return idsOf(row).includes(this.#row.id);
  }

  get row() {
    return this.#row;
  }

  /** Shows a prompt that has gone back into the draft, ready to be changed. */
  edit() {
    this.render(this.#row);
    this.#field.focus();
  }

  /** @param {string} text */
  #setValue(text) {
    this.#field.value = text;
    fitHeight(this.#field);
    this.#saveDraft();
  }

  #saveDraft() {
    promptDrafts.save(idsOf(this.#row), this.#field.value);
    // Rendering the whole page at each key would slow typing down.
    this.render(this.#row);
  }

  #submitResume() {
    if (whyDisabled(this.#row, "resume") || isBeingResumed(this.#row)) return;
    if (this.#resumeSendsDraft) this.#perform("conversation.resume");
    else performAct("conversation.resume", { target: this.#row.id });
  }

  /** @param {ActParams["when"]} when */
  #submit(when) {
    if (!this.#isComplete || whyDisabled(this.#row, "prompt")) return;
    this.#perform("prompt.send", when);
  }

  /** @type {(method: string, when?: ActParams["when"]) => void} */
  #perform(method, when) {
    const typed = this.#field.value.trim();
    const attachments = attachmentsOf(this.#row);
    /** @type {(text: string, review?: SentReview) => void} */
    const perform = (text, review) => {
      performAct(method, { target: this.#row.id, text, when }, { review, attachments });
    };
    if (!this.#review) perform(typed);
    else if (!this.#review.send(typed, perform)) return;
    saveAttachments(this.#row, []);
    this.#setValue("");
    this.#onSend();
  }
}
