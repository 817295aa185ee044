// The event stream. It is read by fetch, because EventSource cannot send a bearer.

import { causeOf, hasCode, request } from "./api.js";
import { stopwatch } from "./clock.js";
import { apply, forgetAll, loseContact, store } from "./store.js";

/** Heartbeats come every 4 s. */
const SILENCE_MS = 10_000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;

/** @type {?AbortController} */
let stream = null;
let sinceByte = stopwatch();
let sinceEvent = stopwatch();
let retryMs = FIRST_RETRY_MS;
let retryTimer = 0;
let wantsEnded = false;

function disconnect() {
  clearTimeout(retryTimer);
  stream?.abort();
  stream = null;
}

/** Opens a new stream in place of any other. */
export async function connect() {
  disconnect();
  const own = (stream = new AbortController());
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

/**
 * @param {AbortSignal} signal
 * @param {boolean} all
 */
async function read(signal, all) {
  const { body } = await request("events", { all: String(all) }, signal);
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
      const event = JSON.parse(line.slice("data:".length));
      sinceEvent = stopwatch();
      if (event.type === "snapshot") store.hasEnded = all;
      if (event.type === "heartbeat") retryMs = FIRST_RETRY_MS;
      apply(event);
    }
  }
}

/** A dead tunnel or a sleeping phone leaves the stream open and silent. */
export function checkSilence() {
  if (!stream) return;
  const isOverdue = store.link === "live" && sinceEvent() > SILENCE_MS;
  if (!isOverdue && sinceByte() <= SILENCE_MS) return;
  loseContact("stale", "the sidecar is not answering");
  connect();
}

/** Skips the wait before the next try, for when there is reason to think that it will work. */
export function wake() {
  if (store.link === "lost" && !stream) connect();
  else checkSilence();
}

/**
 * Ended rows can be megabytes, so they are only asked for while something shows them.
 * @param {boolean} wanted
 */
export function wantEnded(wanted) {
  const isNew = wanted && !wantsEnded;
  wantsEnded = wanted;
  if (isNew && stream && !(store.hasEnded && store.link === "live")) connect();
}
