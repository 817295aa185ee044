// The forms and links with which MCP servers ask for input, from when they are asked until their dialog closes.

import { pushBounded } from "./state.js";

const MAX_TEXT_CHARS = 16384;

/**
 * @typedef {object} Form
 * @property {string} id
 * @property {string} server
 * @property {string} message
 * @property {string} [url]
 * @property {string} schema JSON.
 * @property {boolean} clipped
 * @property {number} at
 */

/** @type {Form[]} */
let forms = [];
/** @type {string | undefined} */
let waitingFor;

/** A form may be queued behind another kind of dialog, and is not listed until then. */
export function shownForms() {
  return waitingFor === "input needed" ? forms : [];
}

/**
 * Half of a surrogate pair would make the whole report unreadable to the sidecar.
 * @param {string} text
 */
export function boundedText(text) {
  return text.slice(0, MAX_TEXT_CHARS).replace(/\p{Surrogate}/gu, "\ufffd");
}

/** @param {Claude.Elicitation} event One that no hook has answered. */
export function formAsked(event) {
  const schema = JSON.stringify(event.requested_schema ?? {});
  pushBounded(forms, {
    id: crypto.randomUUID(),
    server: boundedText(event.mcp_server_name),
    message: boundedText(event.message),
    url: event.url && boundedText(event.url),
    schema: boundedText(schema),
    clipped: [schema, event.message, event.url ?? ""].some((text) => text.length > MAX_TEXT_CHARS),
    at: Date.now(),
  });
}

/** @param {string} server Its oldest form is the one that was on screen. */
export function formAnswered(server) {
  const answered = forms.find((form) => form.server === server);
  forms = forms.filter((form) => form !== answered);
}

/**
 * No event tells of a form that its server withdraws, so all forms end when the last dialog closes.
 * @param {string | undefined} reason What Claude Code waits for now, if anything.
 */
export function waitChanged(reason) {
  if (waitingFor !== undefined && reason === undefined) forms = [];
  waitingFor = reason;
}
