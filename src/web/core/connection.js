// Follows the event stream.
//
// All tabs share one stream, because a browser has only six connections to a host. The tab that opened its stream
// last is the leader: it broadcasts each event, and the others close their streams and follow it.

import { describeError, hasCode, request } from "./api.js";
import { stopwatch } from "./clock.js";
import { eventBatches } from "./event-stream.js";
import { applyEvent, clearListing, loseContact } from "./listing.js";
import { state } from "./store.js";

/** Heartbeats come every 4 s. */
const SILENCE_MS = 10_000;
/** The leader may have been frozen, which says nothing about the sidecar. */
const LEADER_SILENCE_MS = 6000;
const MIN_RETRY_MS = 500;
const MAX_RETRY_MS = 10_000;

/**
 * A later stream has a greater `streamId`. A message without an event says that the stream has closed.
 * @typedef {{ streamId: number, includesEnded: boolean, event: ?StreamEvent }} Message
 */

class Connection {
  #tabs = new BroadcastChannel(`spyglass events ${location.pathname}`);
  /** @type {?AbortController} This is null while another tab leads, and between tries. */
  #stream = null;
  #streamId = 0;
  #highestStreamId = 0;
  #isFollower = false;
  #wantsEnded = false;
  #sinceByte = stopwatch();
  #sinceEvent = stopwatch();
  #retryMs = MIN_RETRY_MS;
  #retryTimer = 0;

  constructor() {
    this.#tabs.addEventListener("message", ({ data }) => this.#handleBroadcast(data));
    document.addEventListener("visibilitychange", () => this.#wake());
    addEventListener("online", () => this.#wake());
    addEventListener("pagehide", () => this.#close());
    addEventListener("pageshow", ({ persisted }) => {
      if (!persisted) return;
      loseContact("stale", "the page was away");
      this.open();
    });
    setInterval(() => this.#checkSilence(), 1000);
  }

  /** This is true while a stream is open or will be tried again. */
  get isTrying() {
    return Boolean(this.#stream || state.connectionProblem);
  }

  /** Opens a new stream in place of any other. */
  async open() {
    this.#close();
    const stream = new AbortController();
    this.#stream = stream;
    // The fraction tells apart tabs that connect at the same moment.
    this.#streamId = Math.max(Date.now(), Math.ceil(this.#highestStreamId)) + Math.random();
    this.#highestStreamId = this.#streamId;
    this.#sinceByte = stopwatch();
    let problem = "the sidecar closed the connection";
    try {
      await this.#read(stream.signal, this.#wantsEnded);
    } catch (error) {
      if (stream === this.#stream && hasCode(error, "unauthorized")) return this.signOut();
      problem = describeError(error);
    }
    if (stream !== this.#stream) return;
    this.#close();
    loseContact("offline", problem);
    this.#retryTimer = setTimeout(() => this.open(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, MAX_RETRY_MS);
  }

  signOut() {
    this.#close();
    clearListing();
  }

  /** @param {boolean} wantsEnded Ended rows can be megabytes, so they are asked for only while they are shown. */
  setWantsEnded(wantsEnded) {
    const isNew = wantsEnded && !this.#wantsEnded;
    const hasEnded = state.includesEnded && state.connection === "live";
    this.#wantsEnded = wantsEnded;
    if (isNew && !hasEnded && (this.#stream || this.#isFollower)) this.open();
  }

  #close() {
    clearTimeout(this.#retryTimer);
    if (this.#stream) this.#tabs.postMessage({ streamId: this.#streamId, includesEnded: false, event: null });
    this.#stream?.abort();
    this.#stream = null;
    this.#isFollower = false;
  }

  /**
   * @param {AbortSignal} signal
   * @param {boolean} includesEnded
   */
  async #read(signal, includesEnded) {
    for await (const events of eventBatches(await request("events", { all: String(includesEnded) }, signal))) {
      // Events that queued up while the device slept must not pass for current ones.
      if (!signal.aborted) this.#checkSilence();
      if (signal.aborted) return;
      this.#sinceByte = stopwatch();
      for (const event of events) {
        const message = { streamId: this.#streamId, includesEnded, event };
        this.#tabs.postMessage(message);
        this.#handleMessage(message);
      }
    }
  }

  /** @param {Message} message */
  #handleMessage({ event, includesEnded }) {
    if (!event) return this.open();
    this.#sinceEvent = stopwatch();
    if (event.type === "snapshot") state.includesEnded = includesEnded;
    if (event.type === "heartbeat") this.#retryMs = MIN_RETRY_MS;
    applyEvent(event);
  }

  /** @param {Message} message */
  #handleBroadcast(message) {
    this.#highestStreamId = Math.max(this.#highestStreamId, message.streamId);
    if (state.connection === "signed_out") return;
    this.#checkSilence();
    if (message.event?.type === "snapshot" && message.streamId > this.#streamId) {
      if (this.#wantsEnded && !message.includesEnded) return this.open();
      this.#close();
      this.#streamId = message.streamId;
      this.#isFollower = true;
    }
    if (this.#isFollower && message.streamId === this.#streamId) this.#handleMessage(message);
  }

  /** A dead tunnel or a sleeping phone leaves the stream open and silent. */
  #checkSilence() {
    if (!this.#stream && !this.#isFollower) return;
    const isOverdue = state.connection === "live" && this.#sinceEvent() > SILENCE_MS;
    if (isOverdue || (this.#stream && this.#sinceByte() > SILENCE_MS)) {
      loseContact("stale", "the sidecar is not answering");
      this.open();
    } else if (this.#isFollower && this.#sinceEvent() > LEADER_SILENCE_MS) {
      this.open();
    }
  }

  /** Skips the wait before the next try. A tab that comes into view takes the lead, since others may be frozen. */
  #wake() {
    this.#checkSilence();
    const takesLead = this.#isFollower && !document.hidden;
    const awaitsRetry = !this.#isFollower && !this.#stream && state.connectionProblem;
    if (takesLead || awaitsRetry) this.open();
  }
}

export const connection = new Connection();
