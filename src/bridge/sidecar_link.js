// The connection to the sidecar, which every script bridge shares. It replaces the line that imports it when a bridge
// is installed, so that the agent loads one file.
//
// Running agents keep their script across an upgrade, so two names in the protocol are fixed: `word` is a call's
// result, and `mishap` says how the last turn failed or was interrupted.
import { readFile } from "node:fs/promises";
import { connect } from "node:net";
import { createInterface } from "node:readline";

export const SOCKET = "SPYGLASS_BRIDGE_SOCKET";
const PROTOCOL = 1;
const REDIAL_MS = 400;
export const HEARTBEAT_MS = 5000;
/** This is as long as an act waits for a reply. After that, the sidecar settles the act from the agent's transcript. */
const EFFECT_TIMEOUT_MS = 5000;
const EFFECT_POLL_MS = 5;
/** This bounds the memory of an answer. The sidecar keeps less of one than this. */
const MAX_ANSWER_LENGTH = 256 << 10;

/**
 * Each call returns "applied", "steering" for a prompt that waits to enter the turn, "unsure", or why it did nothing.
 * @typedef {Record<string, (args: any) => Promise<string>>} Calls
 */

/** @typedef {"compacting" | "rate_limited" | "retrying" | null} Activity What a working agent does apart from its task. */

/** @typedef {{name: string, description?: string, skips_approvals?: boolean}} Choice */

/**
 * The part of the state that describes the session's model and mode.
 * @typedef {object} Settings
 * @property {("compact" | "clear" | "model" | "mode" | "attach_image")[]} actions Those that work in this session.
 * @property {string | null} model
 * @property {Choice[]} models
 * @property {string | null} mode
 * @property {Choice[]} modes
 * @property {boolean} skips_approvals
 */

/** @typedef {{context: {tokens: number, window: number | null} | null}} Usage */

/**
 * @typedef {object} BridgeOptions
 * @property {string} provider
 * @property {string} session
 * @property {() => {turn: string | null}} state What the session is doing now.
 * @property {Calls} calls
 * @property {() => Promise<unknown>} [refresh] Reads the state again after a call.
 */

/** @typedef {{path: string, name: string, media_type: string, image: boolean}} Attachment */

/**
 * Reads those of a prompt's attachments that are images, in base64. Resolves to null if one cannot be read.
 * @param {Attachment[]} attachments
 */
export function readImages(attachments) {
  const read = async (/** @type {Attachment} */ { path, name, media_type: mimeType }) => {
    return { name, mimeType, data: await readFile(path, "base64") };
  };
  return Promise.all(attachments.filter(({ image }) => image).map(read)).catch(() => null);
}

/**
 * Agents accept some calls that then have no effect, so a bridge waits for the effect.
 * @param {() => boolean} hasHappened
 */
export async function waitForEffect(hasHappened) {
  const deadline = performance.now() + EFFECT_TIMEOUT_MS;
  while (!hasHappened() && performance.now() < deadline) {
    await new Promise((resolve) => setTimeout(resolve, EFFECT_POLL_MS));
  }
  return hasHappened();
}

/**
 * Makes the `usage` of a state from an agent's figures, either of which may be missing.
 * @param {unknown} tokens
 * @param {unknown} window
 * @returns {Usage}
 */
export function contextUsage(tokens, window) {
  if (typeof tokens !== "number") return { context: null };
  return { context: { tokens: Math.round(tokens), window: typeof window === "number" ? Math.round(window) : null } };
}

/** Keeps the answer that the agent is writing, and sends it while somebody watches. No method waits. */
class AnswerStream {
  isOn = false;
  /** @type {{id: string, text: string, unsent: string, lacksBeginning: boolean, isStarted: boolean} | null} */
  open = null;
  /** The end of an answer that the sidecar may still have open. @type {{text: string, interrupted: boolean} | null} */
  unsentEnd = null;
  /** A delta that comes after its answer's end must not open it again. @type {string | null} */
  lastEndedId = null;

  /** @param {SidecarLink} link */
  constructor(link) {
    this.link = link;
  }

  /**
   * Adds to the answer `id`, which takes the place of any other.
   * @param {string} id
   * @param {unknown} text
   * @param {boolean} lacksBeginning Whether the answer may have begun before this script did.
   */
  append(id, text, lacksBeginning = false) {
    if (typeof text !== "string" || text === "" || id === this.lastEndedId) return;
    if (this.open?.id !== id) this.end(false);
    this.open ??= { id, text: "", unsent: "", lacksBeginning, isStarted: false };
    if (this.open.text.length >= MAX_ANSWER_LENGTH) return;
    this.open.text += text;
    this.open.unsent += text;
    this.flush();
  }

  /**
   * Adds whatever the deltas have left out at the end of the answer `id`.
   * @param {string} id
   * @param {unknown} wholeText
   */
  complete(id, wholeText) {
    if (this.open?.id !== id || typeof wholeText !== "string" || !wholeText.startsWith(this.open.text)) return;
    this.append(id, wholeText.slice(this.open.text.length));
  }

  /** @param {boolean} interrupted */
  end(interrupted) {
    if (!this.open) return;
    if (this.open.isStarted) this.unsentEnd = { text: this.open.unsent, interrupted };
    this.lastEndedId = this.open.id;
    this.open = null;
    this.flush();
  }

  /** @param {boolean} isOn */
  switchTo(isOn) {
    this.isOn = isOn;
    if (this.open?.isStarted) {
      // A start may have crossed the switch on its way, so the sidecar cannot be assumed to have dropped the answer.
      this.unsentEnd = { text: "", interrupted: true };
      this.open.isStarted = false;
    }
    this.flush();
  }

  /** A sidecar that does not read gets the missing text of the newest answer once it does, so nothing piles up here. */
  flush() {
    if (!this.isOn || !this.link.canWrite()) return;
    const { open, unsentEnd } = this;
    if (unsentEnd) {
      if (unsentEnd.text) this.send({ type: "delta", text: unsentEnd.text });
      this.send({ type: "end", interrupted: unsentEnd.interrupted });
      this.unsentEnd = null;
    }
    if (!open) return;
    const pending = open.isStarted ? open.unsent : open.text;
    // A delta may end in the first half of a character.
    open.unsent = /\p{Surrogate}$/u.exec(pending.slice(-2))?.[0] ?? "";
    const text = pending.slice(0, pending.length - open.unsent.length);
    if (!open.isStarted) this.send({ type: "start", id: open.id, text, lacks_beginning: open.lacksBeginning });
    else if (text) this.send({ type: "delta", text });
    open.isStarted = true;
  }

  /** @param {{type: string, text?: string, [field: string]: unknown}} event */
  send(event) {
    // The sidecar would hang up on half a character, which is not valid text.
    const text = event.text?.replace(/\p{Surrogate}/gu, "\uFFFD");
    this.link.write(JSON.stringify({ live: { ...event, text } }));
  }
}

/** Reports one session's state and makes the calls that the sidecar asks for. With no sidecar, it only redials. */
export class SidecarLink {
  /** @type {import("node:net").Socket | null} */
  socket = null;
  lastReport = "";
  /** A script that loads during a turn may get its text before it learns of the turn. */
  hadTurn = false;
  isClosed = false;
  /** A new sidecar is told nothing until these are done, because it settles them from the first state that it gets. */
  runningCalls = Promise.resolve();
  /** @type {AnswerStream} */
  answer = new AnswerStream(this);

  /** @param {BridgeOptions} options */
  constructor(options) {
    this.options = options;
  }

  dial() {
    if (this.isClosed) return;
    const socket = connect(SOCKET);
    socket.on("connect", async () => {
      await this.runningCalls;
      if (this.isClosed) socket.destroy();
      if (socket.destroyed) return;
      const { provider, session } = this.options;
      this.socket = socket;
      this.lastReport = "";
      this.write(JSON.stringify({ bridge: PROTOCOL, provider, session, pid: process.pid }));
      this.report();
    });
    socket.on("drain", () => {
      this.report();
      this.answer.flush();
    });
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.socket = null;
      this.answer.switchTo(false);
      if (!this.isClosed) setTimeout(() => this.dial(), REDIAL_MS);
    });
    createInterface({ input: socket })
      .on("error", () => socket.destroy())
      .on("line", (line) => {
        const call = this.runCall(line).catch(() => void socket.destroy());
        this.runningCalls = this.runningCalls.then(() => call);
      });
  }

  /** A sidecar that does not read gets the newest state once it does, so nothing piles up here. */
  report() {
    const state = this.options.state();
    const line = JSON.stringify({ state });
    if (this.canWrite() && line !== this.lastReport) {
      this.lastReport = line;
      this.write(line);
    }
    // No answer outlives its turn, whichever events the agent has left out.
    if (state.turn === null && this.hadTurn) this.answer.end(true);
    this.hadTurn = state.turn !== null;
  }

  canWrite() {
    return this.socket !== null && !this.socket.writableNeedDrain;
  }

  /** A blank line tells the sidecar that the last state still holds. */
  sendHeartbeat() {
    if (this.canWrite()) this.write("");
  }

  close() {
    this.isClosed = true;
    this.runningCalls.then(() => this.socket?.destroy());
  }

  /** @param {string} line */
  write(line) {
    this.socket?.write(`${line}\n`);
  }

  /** @param {string} line */
  async runCall(line) {
    const { id, call, args, stream } = JSON.parse(line);
    if (typeof stream === "boolean") return this.answer.switchTo(stream);
    if (id === undefined) return;
    const { calls, refresh } = this.options;
    try {
      const result = Object.hasOwn(calls, call) ? await calls[call](args) : "unknown_call";
      await refresh?.();
      this.report();
      this.write(JSON.stringify({ id, word: result }));
    } catch (error) {
      this.write(JSON.stringify({ id, error: String(error) }));
    }
  }
}
