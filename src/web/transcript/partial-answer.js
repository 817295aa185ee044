// Shows the answer that is being written, until the transcript has its entry.

import { h, setText } from "../ui/dom.js";

/** An answer that has ended waits this long for an entry that may never come. */
const WAIT_FOR_ENTRY_MS = 3000;
/** A long entry is cut, so only this much of the text is looked for in it. */
const COMPARED_LENGTH = 1000;

/**
 * `lastEntryId` is the newest entry that was loaded when the answer began. `isOverdue` is set once it has ended
 * and waited for its entry.
 * @typedef {{ text: string, lacksBeginning: boolean, state: string, lastEntryId?: string, isOverdue?: boolean }} Answer
 */

export class PartialAnswer {
  #state = h("span");
  #text = h("p", "plain");
  element = h(
    "div",
    { className: "partial", hidden: true },
    h("div", "muted", h("b", "", "Agent"), " ", this.#state),
    this.#text,
  );
  /** @type {?Answer} */
  #answer = null;
  /** @type {Entry[]} The newest comes first. */
  #entries = [];
  #timer = 0;
  #frame = 0;

  /** @param {?LiveEvent} event It is null when the stream has closed, after which the text may be out of date. */
  apply(event) {
    if (event?.type === "heartbeat") return;
    if (!event) this.#replace(null);
    if (event?.type === "start") {
      const { text, lacks_beginning: lacksBeginning } = event;
      this.#replace({ text, lacksBeginning, state: "writing…", lastEntryId: this.#entries[0]?.id });
    }
    if (event?.type === "delta" && this.#answer) this.#answer.text += event.text;
    if (event?.type === "end" && this.#answer) {
      const answer = this.#answer;
      answer.state = event.interrupted ? "cut off" : "";
      this.#timer = setTimeout(() => {
        answer.isOverdue = true;
        if (event.interrupted) this.#replace(null);
        this.#render();
      }, WAIT_FOR_ENTRY_MS);
    }
    this.#frame ||= requestAnimationFrame(() => this.#render());
  }

  /** @param {Iterable<Entry>} entries The entry replaces the partial answer in the same frame in which it appears. */
  setEntries(entries) {
    this.#entries = [...entries].reverse();
    this.#render();
  }

  /** @param {?Answer} answer */
  #replace(answer) {
    clearTimeout(this.#timer);
    this.#answer = answer;
  }

  /** @param {Answer} answer Its entry is in the newest turn, unless both it and a later prompt came after it began. */
  #hasEntry({ text, lastEntryId }) {
    const start = text.trim().slice(0, COMPARED_LENGTH);
    let isInEarlierTurn = false;
    let wasLoadedBefore = lastEntryId === undefined;
    for (const entry of this.#entries) {
      const isMessage = entry.kind === "message";
      wasLoadedBefore ||= entry.id === lastEntryId;
      isInEarlierTurn ||= isMessage && entry.role === "user" && !entry.steering;
      if (isInEarlierTurn && wasLoadedBefore) return false;
      if (isMessage && entry.role === "assistant" && entry.text.includes(start)) return true;
    }
    return false;
  }

  /**
   * Whether the agent has recorded anything since the answer began. It may do so only once its tool call is allowed.
   * @param {Answer} answer
   */
  #hasResponse({ lastEntryId }) {
    for (const { id, kind, role } of this.#entries) {
      if (id === lastEntryId) return false;
      if (kind === "tool_call" || kind === "notice" || (kind === "message" && role === "assistant")) return true;
    }
    return false;
  }

  #render() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    if (this.#answer?.isOverdue && this.#hasResponse(this.#answer)) this.#replace(null);
    const answer = this.#answer?.text.trim() && !this.#hasEntry(this.#answer) ? this.#answer : null;
    this.element.hidden = !answer;
    setText(this.#state, answer?.state ?? "");
    setText(this.#text, answer ? (answer.lacksBeginning ? "… " : "") + answer.text.trim() : "");
  }
}
