// The event stream, this tab's own or another's. It is read by fetch, because EventSource cannot send a bearer.

/** @import { Relayed } from "./tab-channel.js" */
import { causeOf, hasCode, request } from "./api.js";
import { stopwatch } from "./clock.js";
import { newRank, onRelayed, relay } from "./tab-channel.js";
import { apply, forgetAll, loseContact, store } from "./store.js";

/** Heartbeats come every 4 s. */
const SILENCE_MS = 10_000;
/** The tab that relays may have been frozen, which says nothing about the sidecar. */
const RELAY_SILENCE_MS = 6000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;

/** @type {?AbortController} Null while another tab relays, and between tries. */
let stream = null;
/** Of the stream that this tab follows, or followed last. */
let rank = 0;
let isRelayed = false;
let sinceByte = stopwatch();
let sinceEvent = stopwatch();
let retryMs = FIRST_RETRY_MS;
let retryTimer = 0;
let wantsEnded = false;

function disconnect() {
  clearTimeout(retryTimer);
  if (stream) relay({ rank, hasEnded: false, event: null });
  stream?.abort();
  stream = null;
  isRelayed = false;
}

/** Opens a new stream in place of any other. */
export async function connect() {
  disconnect();
  const own = (stream = new AbortController());
  rank = newRank();
  sinceByte = stopwatch();
  let problem = "the sidecar closed the connection";
  try {
    await read(own.signal, wantsEnded);
  } catch (error) {
    if (own === stream && hasCode(error, "unauthorized")) return signOut();
    problem = causeOf(error);
  }
  if (own !== stream) return;
  disconnect();
  loseContact("offline", problem);
  retryTimer = setTimeout(connect, retryMs);
  retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
}

export function signOut() {
  disconnect();
  forgetAll();
}

/** Whether a stream is open, or will be tried again. */
export const isTrying = () => Boolean(stream || store.problem);

/** @param {Relayed} message */
function take({ event, hasEnded }) {
  if (!event) return;
  sinceEvent = stopwatch();
  if (event.type === "snapshot") store.hasEnded = hasEnded;
  if (event.type === "heartbeat") retryMs = FIRST_RETRY_MS;
  apply(event);
}

/**
 * @param {AbortSignal} signal
 * @param {boolean} hasEnded
 */
async function read(signal, hasEnded) {
  const { body } = await request("events", { all: String(hasEnded) }, signal);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (;;) {
    const { done, value } = await reader.read();
    // What queued up while the device slept must not pass for news.
    if (!signal.aborted) checkSilence();
    if (done || signal.aborted) return;
    sinceByte = stopwatch();
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const message = { rank, hasEnded, event: JSON.parse(line.slice("data:".length)) };
      relay(message);
      take(message);
    }
  }
}

/** A dead tunnel or a sleeping phone leaves the stream open and silent. */
export function checkSilence() {
  if (!stream && !isRelayed) return;
  const isOverdue = store.link === "live" && sinceEvent() > SILENCE_MS;
  if (isOverdue || (stream && sinceByte() > SILENCE_MS)) {
    loseContact("stale", "the sidecar is not answering");
    connect();
  } else if (isRelayed && sinceEvent() > RELAY_SILENCE_MS) {
    connect();
  }
}

/** Skips the wait before the next try. A tab that comes into view takes the stream over, since others may be frozen. */
export function wake() {
  checkSilence();
  if (isRelayed ? !document.hidden : !stream && store.problem) connect();
}

/**
 * Ended rows can be megabytes, so they are only asked for while something shows them.
 * @param {boolean} wanted
 */
export function wantEnded(wanted) {
  const isNew = wanted && !wantsEnded;
  wantsEnded = wanted;
  if (isNew && (stream || isRelayed) && !(store.hasEnded && store.link === "live")) connect();
}

onRelayed((message) => {
  if (store.link === "signed_out") return;
  checkSilence();
  if (message.event?.type === "snapshot" && message.rank > rank) {
    if (wantsEnded && !message.hasEnded) return connect();
    disconnect();
    rank = message.rank;
    isRelayed = true;
  }
  if (!isRelayed || message.rank !== rank) return;
  if (message.event) take(message);
  else connect();
});

addEventListener("pagehide", disconnect);
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  loseContact("stale", "the page was away");
  connect();
});
