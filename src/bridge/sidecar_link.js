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

/**
 * @typedef {object} BridgeOptions
 * @property {string} provider
 * @property {string} session
 * @property {() => object} state What the session is doing now.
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

/** Reports one session's state and makes the calls that the sidecar asks for. With no sidecar, it only redials. */
export class SidecarLink {
  /** @type {import("node:net").Socket | null} */
  socket = null;
  lastReport = "";
  isClosed = false;
  /** A new sidecar is told nothing until these are done, because it settles them from the first state that it gets. */
  runningCalls = Promise.resolve();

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
    socket.on("drain", () => this.report());
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.socket = null;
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
    const line = JSON.stringify({ state: this.options.state() });
    if (this.socket && !this.socket.writableNeedDrain && line !== this.lastReport) {
      this.lastReport = line;
      this.write(line);
    }
  }

  /** A blank line tells the sidecar that the last state still holds. */
  sendHeartbeat() {
    if (!this.socket?.writableNeedDrain) this.write("");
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
    const { id, call, args } = JSON.parse(line);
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
