// Where a prompt is written. Its buttons say what will happen to it.

/** @import { Row } from "../../types.js" */
import { arrange, h } from "../../ui/dom.js";
import { changed } from "../../core/store.js";
import { showLatest } from "../../conversation/tab-panel.js";
import { perform } from "../core/acts.js";
import { draftOf, keepDraft } from "../core/drafts.js";
import { obstacleTo } from "../core/permissions.js";
import { fitField, iconButton, setWords, styledButton, textField } from "../ui/controls.js";

const hasKeyboard = matchMedia("(pointer: fine)");

/** @param {Row} row */
const namesOf = (row) => [row.id, ...row.aliases];

/** @param {Row} row */
const isBusy = (row) => row.status !== "idle" || row.background_work;

export class Composer {
  #row;
  #field = textField("Message");
  #send = iconButton("Send", "M12 19V5M6 11l6-6 6 6", () => this.#submit("idle"));
  #steer = styledButton("Steer now", "steer", () => this.#submit("steer"));
  #queue = styledButton("Queue for later", "primary queue", () => this.#submit("queue"));
  #choices = h("div", "choices", this.#steer, this.#queue);
  #hint = h("p", "muted hint");
  #line = h("div", "line", this.#field, this.#send);
  element = h("div", "composer");

  /** @param {Row} row */
  constructor(row) {
    this.#row = row;
    this.#send.classList.add("primary", "send");
    this.#field.value = draftOf(namesOf(row));
    requestAnimationFrame(() => fitField(this.#field));
    this.#field.addEventListener("input", () => this.#keep());
    this.#field.addEventListener("keydown", (event) => {
      const sends = hasKeyboard.matches ? !event.shiftKey : event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !sends || event.isComposing) return;
      event.preventDefault();
      this.#submit(isBusy(this.#row) ? "queue" : "idle");
    });
    // The field keeps the focus, so that a phone's keyboard stays open.
    for (const button of [this.#send, this.#choices]) {
      button.addEventListener("mousedown", (event) => event.preventDefault());
    }
  }

  /** @param {Row} row */
  isFor(row) {
    return namesOf(row).includes(this.#row.id);
  }

  /** @param {string} text A prompt that was not carried out. */
  takeBack(text) {
    this.#write([text, this.#field.value].filter(Boolean).join("\n"));
    this.#field.focus();
  }

  /** @param {string} text */
  #write(text) {
    this.#field.value = text;
    fitField(this.#field);
    this.#keep();
  }

  #keep() {
    keepDraft(namesOf(this.#row), this.#field.value);
    this.draw(this.#row);
  }

  #obstacle() {
    const isCommand = /^\s*[/!]/.test(this.#field.value);
    return obstacleTo(this.#row, "prompt") || (isCommand ? "A prompt from a device cannot begin with / or !." : "");
  }

  /** @param {string} when */
  #submit(when) {
    const text = this.#field.value.trim();
    if (!text || this.#obstacle()) return;
    perform("prompt.send", { target: this.#row.id, text, when });
    this.#write("");
    showLatest();
    changed();
  }

  /** @param {Row} row */
  draw(row) {
    this.#row = row;
    const obstacle = this.#obstacle();
    const isReady = this.#field.value.trim() !== "" && !obstacle;
    const offersChoice = isReady && isBusy(row);
    this.#field.placeholder = row.status === "blocked" ? "Message for afterwards" : "Message";
    this.#send.hidden = offersChoice;
    this.#send.disabled = !isReady;
    this.#steer.hidden = row.status !== "working" && row.status !== "idle";
    setWords(this.#hint, obstacle);
    arrange(this.element, [this.#hint, this.#line, ...(offersChoice ? [this.#choices] : [])]);
    return this.element;
  }
}
