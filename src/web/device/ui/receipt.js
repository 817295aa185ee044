// Shows what has come of an act, in words that claim no more than is known.

import { h, KeyedCache } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { forgetAct, sendAct } from "../core/acts.js";
import { describeRefusal } from "../core/permissions.js";
import { setMessage } from "./controls.js";
import { tapGuard } from "./tap-guard.js";

/** @type {Record<string, string[]>} Each act has a name, and a word for when it is done. */
const WORDS = {
  approve: ["approval", "Approved"],
  deny: ["denial", "Denied"],
  answer: ["answer", "Answered"],
  "prompt.send": ["prompt", "Delivered"],
  "prompt.cancel": ["cancellation", "Cancelled"],
  "prompt.send_now": ["request to send it", "It goes next"],
  "turn.interrupt": ["stop", "Stopped"],
  "agent.run": ["request for a new agent", "Started"],
  "agent.kill": ["request to end it", "Ended"],
  "keys.send": ["key press", "Pressed"],
  "conversation.compact": ["request to compact", "Began to compact"],
  "conversation.clear": ["request for a new conversation", "Began a new conversation"],
  "conversation.resume": ["request to resume", "Resumed"],
};

/** @param {Act} act */
function wordsFor({ method, params }) {
  if (method === "conversation.configure") {
    const setting = params.model ?? `${params.mode} mode`;
    return [`switch to ${setting}`, `Switched to ${setting}`];
  }
  if (params.remember) return ["approval", "Approved, and granted the rule"];
  return WORDS[params.decision ?? method];
}

/** @param {Act} act */
function describeOutcome(act) {
  const { method, params, state, note } = act;
  const [name, done] = wordsFor(act);
  const more = note ? ` ${sentence(note)}` : "";
  if (state === "applied") return note ? `${done}.${more}` : done;
  if (state === "queued") return `${method === "conversation.resume" ? "Resuming" : "Queued"}.${more}`;
  if (state === "dropped") return `Your ${name} was not carried out. ${describeRefusal(note)}`;
  if (state === "lost") return `Your ${name} is not known to have arrived.${more}`;
  if (state === "missing") return `Your ${name} has not arrived.${more}`;
  if (params.when === "steer" && !note) return "Sent. The agent has not confirmed it yet.";
  return `Your ${name} was sent, but the agent has not confirmed it. It will not be sent again.${more}`;
}

export class ReceiptLine {
  /** @type {?Act} */
  #act = null;
  #message = h("span", { role: "status" });
  #retry = tapGuard.button("Try again", "retry", () => this.#act && sendAct(this.#act));
  #dismiss = tapGuard.button("Dismiss", "quiet dismiss", () => this.#act && forgetAct(this.#act));
  #element = h("div", "", this.#message, this.#dismiss, this.#retry);

  /**
   * @param {DeviceState} state
   * @param {Act} act
   */
  render({ sendingActIds }, act) {
    const status = sendingActIds.has(act.id) ? "sending" : act.state;
    this.#act = act;
    this.#element.className = `receipt ${status}`;
    const [name] = wordsFor(act);
    setMessage(this.#message, status === "sending" ? `Sending your ${name}…` : describeOutcome(act));
    this.#retry.hidden = status !== "lost" && status !== "missing";
    this.#dismiss.hidden = status === "sending" || status === "queued" || (status === "applied" && !act.note);
    return this.#element;
  }
}

export class ReceiptLines {
  /** @type {KeyedCache<ReceiptLine>} */
  #lines = new KeyedCache();

  /** @type {(state: DeviceState, acts: Act[]) => Element[]} */
  render(state, acts) {
    const elements = acts.map((act) => this.#lines.get(act.id, () => new ReceiptLine()).render(state, act));
    this.#lines.prune();
    return elements;
  }
}
