// What has come of an act, in words that claim no more than is known.

/** @import { Act } from "../types.js" */
import { h, Kept } from "../../ui/dom.js";
import { onChange } from "../../core/store.js";
import { sentence } from "../../ui/labels.js";
import { forget, send, sending } from "../core/acts.js";
import { setWords } from "./controls.js";
import { steadyButton } from "./tap-guard.js";

/** @type {Record<string, string[]>} Its name, and the word for when it is done. */
const WORDS = {
  approve: ["approval", "Approved"],
  deny: ["denial", "Denied"],
  answer: ["answer", "Answered"],
  "prompt.send": ["prompt", "Delivered"],
  "prompt.cancel": ["cancellation", "Cancelled"],
  "turn.interrupt": ["stop", "Stopped"],
  "agent.run": ["request for a new agent", "Started"],
  "agent.kill": ["request to end it", "Ended"],
};

/** @type {Record<string, string>} The sidecar's own words for these name flags and commands. */
const REASONS = {
  working: "the agent had begun to work",
  background_work: "the agent has work running in the background",
  blocked: "the agent has a dialog open",
  status_unknown: "the agent's status is not known",
  not_started: "the agent has not started yet",
};

/**
 * @param {?string | undefined} reason
 * @param {?string | undefined} message
 */
export const explain = (reason, message) =>
  sentence(REASONS[reason ?? ""] ?? (message ?? "no reason was given").replace("; nothing was done", ""));

/** @param {Act} act */
export function wordsFor({ id, method, params, state, reason, note }) {
  const [name, done] = WORDS[params.decision ?? method];
  const more = note ? ` ${sentence(note)}` : "";
  if (sending.has(id)) return "Sending…";
  if (state === "applied") return note ? `${done}.${more}` : done;
  if (state === "queued") return `Queued.${more}`;
  if (state === "dropped") return `Your ${name} was not carried out. ${explain(reason, note)}`;
  if (state === "lost") return `Your ${name} is not known to have arrived.${more}`;
  if (state === "missing") return `Your ${name} has not arrived.${more}`;
  return `Your ${name} was sent, but the agent has not confirmed it. It will not be sent again.${more}`;
}

export class ReceiptLine {
  /** @type {?Act} */
  #act = null;
  #words = Object.assign(h("span"), { role: "status" });
  #retry = steadyButton("Try again", "retry", () => this.#act && send(this.#act));
  #dismiss = steadyButton("Dismiss", "quiet dismiss", () => this.#act && forget(this.#act));
  element = h("div", "", this.#words, this.#dismiss, this.#retry);

  /** @param {Act} act */
  draw(act) {
    const state = sending.has(act.id) ? "sending" : act.state;
    this.#act = act;
    this.element.className = `receipt ${state}`;
    setWords(this.#words, wordsFor(act));
    this.#retry.hidden = state !== "lost" && state !== "missing";
    this.#dismiss.hidden = state === "sending" || state === "queued" || (state === "applied" && !act.note);
    return this.element;
  }
}

/** @type {Kept<ReceiptLine>} */
const lines = new Kept();
onChange(() => lines.sweep());

/**
 * @param {Act} act
 * @param {string} place
 */
export const receiptOf = (act, place) => lines.get(`${place} ${act.id}`, () => new ReceiptLine()).draw(act);
