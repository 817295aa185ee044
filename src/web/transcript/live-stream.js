// Follows the answers that one conversation's agent is writing, and connects again when the stream is lost.

import { request } from "../core/api.js";
import { eventBatches } from "../core/event-stream.js";

/** Heartbeats come every 4 s. */
const SILENCE_MS = 10_000;
const MIN_RETRY_MS = 500;
const MAX_RETRY_MS = 10_000;

export class LiveStream {
  /** @type {?AbortController} This is null while nobody watches. */
  #stream = null;
  #timer = 0;
  #retryMs = MIN_RETRY_MS;
  #id;
  #onEvent;

  /**
   * @param {string} id
   * @param {(event: ?LiveEvent) => void} onEvent It gets null when the stream has closed.
   */
  constructor(id, onEvent) {
    this.#id = id;
    this.#onEvent = onEvent;
  }

  /** @param {boolean} isWatched The agent's bridge sends its text only while a stream is open. */
  setWatched(isWatched) {
    if (isWatched === Boolean(this.#stream)) return;
    if (isWatched) this.#open();
    else this.#close();
  }

  #close() {
    clearTimeout(this.#timer);
    this.#stream?.abort();
    this.#stream = null;
    this.#onEvent(null);
  }

  /** @param {number} delayMs */
  #reopenAfter(delayMs) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#close();
      this.#open();
    }, delayMs);
  }

  async #open() {
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    this.#reopenAfter(SILENCE_MS);
    // The answer still arrives as an entry, and the page's main stream reports an outage, so a failure is not shown.
    await this.#read(signal).catch(() => {});
    if (signal.aborted) return;
    this.#onEvent(null);
    this.#reopenAfter(this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, MAX_RETRY_MS);
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const response = await request(`conversations/${encodeURIComponent(this.#id)}/live`, {}, signal);
    for await (const events of eventBatches(response)) {
      if (signal.aborted) return;
      this.#retryMs = MIN_RETRY_MS;
      this.#reopenAfter(SILENCE_MS);
      for (const event of events) this.#onEvent(event);
    }
  }
}
