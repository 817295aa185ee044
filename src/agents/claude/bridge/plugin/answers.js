// The answer that Claude Code is writing, and how much of it the sidecar has been sent.

/** This bounds the memory of an answer. The sidecar keeps less of one than this. */
const MAX_TEXT_CHARS = 256 * 1024;
/** Half of a character is not valid in the JSON that the sidecar reads. */
const ENDS_IN_HALF_CHARACTER = /[\ud800-\udbff]$/;
const HALF_CHARACTERS = /\p{Surrogate}/gu;

/**
 * @typedef {object} Answer One text block of a response, which the transcript will have as one row.
 * @property {string} id
 * @property {number} block
 * @property {string} text
 * @property {"finished" | "interrupted" | null} end
 * @property {number} sentChars
 */

/**
 * @typedef {object} Update
 * @property {string} stream_token
 * @property {number} sequence
 * @property {string} id
 * @property {boolean} is_start
 * @property {string} text
 * @property {Answer["end"]} end
 */

/** It is kept until its end has been sent, or until it ends with nobody watching. @type {Answer | null} */
let answer = null;
/** The sidecar's name for the present period of being watched. It is empty while nobody watches. */
let streamToken = "";
let sequence = 0;
let wakeSender = () => {};

export function currentStreamToken() {
  return streamToken;
}

/** @param {string} name */
export function streamTokenChanged(name) {
  streamToken = name;
  if (answer?.end) answer = null;
  resendAnswer();
}

/** After a post has failed, the sidecar may or may not have its text. So the next one has all of it. */
export function resendAnswer() {
  if (answer) answer.sentChars = 0;
  wakeSender();
}

/** @param {Claude.Chunk} chunk One of the main agent's. */
export function chunkArrived(chunk) {
  // These mark a block's start and end, but also come in the middle of one.
  if (chunk.kind === "engine") return;
  if (chunk.kind !== "text") return answerEnded("finished");
  if (answer === null || answer.end !== null || answer.block !== chunk.index) {
    answer = { id: crypto.randomUUID(), block: chunk.index, text: "", end: null, sentChars: 0 };
  }
  if (answer.text.length < MAX_TEXT_CHARS) answer.text += chunk.text;
  if (streamToken) wakeSender();
}

/** @param {"finished" | "interrupted"} end */
export function answerEnded(end) {
  if (answer) answer.end ??= end;
  if (!streamToken) answer = null;
  wakeSender();
}

/**
 * Waits until there is something to send. All that has come since the last update is merged into one.
 * @returns {Promise<Update>}
 */
export async function nextUpdate() {
  for (;;) {
    const update = takeUpdate();
    if (update) return update;
    await new Promise((resolve) => {
      wakeSender = () => resolve(undefined);
    });
  }
}

/** @param {Update} update */
export function updateDelivered(update) {
  if (update.end && answer?.id === update.id) answer = null;
}

function takeUpdate() {
  if (!streamToken || answer === null) return null;
  const text = answer.text.slice(answer.sentChars).replace(ENDS_IN_HALF_CHARACTER, "");
  if (text === "" && answer.end === null) return null;
  const isStart = answer.sentChars === 0;
  answer.sentChars += text.length;
  sequence += 1;
  const validText = text.replace(HALF_CHARACTERS, "\uFFFD");
  return { stream_token: streamToken, sequence, id: answer.id, is_start: isStart, text: validText, end: answer.end };
}
