// Answers to open requests that have not been sent, kept across reloads.

import { recall, remember } from "../ui/controls.js";

/** @typedef {{ chosen: string[], own: string, isOwnChosen: boolean }} FieldDraft */
/** @typedef {{ message: string, isDenying: boolean, fields: FieldDraft[] }} AnswerDraft */

/** A request that is settled while the page is closed leaves its draft behind. */
const MAX_DRAFTS = 20;
const stored = () => recall("device.answers", /** @type {[string, AnswerDraft][]} */ ([]));

/** @param {string} requestId */
export const answerDraftOf = (requestId) => stored().find(([id]) => id === requestId)?.[1] ?? null;

/**
 * @param {string} requestId
 * @param {?AnswerDraft} draft Null erases it.
 */
export function keepAnswerDraft(requestId, draft) {
  const others = stored().filter(([id]) => id !== requestId);
  remember("device.answers", draft ? [[requestId, draft], ...others].slice(0, MAX_DRAFTS) : others);
}
