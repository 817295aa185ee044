// Keeps prompts, answers, comments and attachments that have not been sent across reloads.

import { findRow, idsOf } from "../../core/rows.js";
import { load, loadJson, onSavedByOtherTab, save } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";

/** @typedef {{ chosen: string[], own: string, isOwnChosen: boolean }} FieldDraft */
/** @typedef {{ message: string, isDenying: boolean, fields: FieldDraft[] }} AnswerDraft */
/** @typedef {{ key: string, name: string, id?: string, image?: boolean }} AttachmentDraft It has an id once uploaded. */

/**
 * A draft's owner may have had several keys, of which the present one comes first.
 * @template T
 * @param {string} name
 * @param {number} limit An owner that goes while the page is closed leaves its draft behind.
 */
function draftStorage(name, limit) {
  /** @type {{ json: ?string, drafts: [string, T][] }} Each render asks for drafts, and they seldom change. */
  let parsed = { json: null, drafts: [] };
  onSavedByOtherTab(name, notifyChange);
  function loadAll() {
    const json = load(name);
    if (json !== parsed.json) parsed = { json, drafts: loadJson(name) ?? [] };
    return parsed.drafts;
  }
  return {
    keys: () => loadAll().map(([key]) => key),
    /** @param {string[]} keys */
    load: (keys) => loadAll().find(([key]) => keys.includes(key))?.[1],
    /** @type {(keys: string[], draft: ?T) => void} An empty draft erases the saved one. */
    save(keys, draft) {
      const others = loadAll().filter(([key]) => !keys.includes(key));
      save(name, JSON.stringify(draft ? [[keys[0], draft], ...others].slice(0, limit) : others));
    },
  };
}

/** @type {ReturnType<typeof draftStorage<string>>} */
export const promptDrafts = draftStorage("device.drafts", 50);
/** @type {ReturnType<typeof draftStorage<AnswerDraft>>} */
export const answerDrafts = draftStorage("device.answers", 20);
/** @type {ReturnType<typeof draftStorage<ReviewComment[]>>} */
export const commentDrafts = draftStorage("device.comments", 50);
/** @type {ReturnType<typeof draftStorage<AttachmentDraft[]>>} */
export const attachmentDrafts = draftStorage("device.attachments", 50);

/** `randomUUID` needs HTTPS. */
export const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** @param {Row} row */
export const commentsOf = (row) => commentDrafts.load(idsOf(row)) ?? [];

/** @type {(row: Row, comments: ReviewComment[]) => void} */
export function saveComments(row, comments) {
  commentDrafts.save(idsOf(row), comments.length > 0 ? comments : null);
  notifyChange();
}

/** @param {Row} row */
export const attachmentsOf = (row) => attachmentDrafts.load(idsOf(row)) ?? [];

/** @type {(row: Row, drafts: AttachmentDraft[]) => void} */
export const saveAttachments = (row, drafts) => attachmentDrafts.save(idsOf(row), drafts.length > 0 ? drafts : null);

/** @typedef {{ text?: string, attachments?: AttachmentDraft[], comments?: ReviewComment[] }} Draft */

/** @param {string} id The conversation may have left the list, or may not have reached it. */
export function keysOf(id) {
  const row = findRow(id);
  return row ? idsOf(row) : [id];
}

/** @param {string} id */
export function loadDraft(id) {
  const keys = keysOf(id);
  const text = promptDrafts.load(keys) ?? "";
  return { text, attachments: attachmentDrafts.load(keys) ?? [], comments: commentDrafts.load(keys) ?? [] };
}

/** @type {(id: string, draft: Draft) => void} An empty draft erases all that is stored. */
export function saveDraft(id, { text, attachments, comments }) {
  const keys = keysOf(id);
  promptDrafts.save(keys, text ?? null);
  attachmentDrafts.save(keys, attachments?.length ? attachments : null);
  commentDrafts.save(keys, comments?.length ? comments : null);
}

/** @type {(id: string, draft: Draft) => void} It goes before whatever has been written there. */
export function addToDraft(id, { text, attachments = [], comments = [] }) {
  const known = loadDraft(id);
  saveDraft(id, {
    text: [text, known.text].filter(Boolean).join("\n"),
    attachments: [...attachments, ...known.attachments],
    comments: [...comments, ...known.comments],
  });
}

/** @type {(from: string, to: string) => void} */
export function moveDraft(from, to) {
  const draft = loadDraft(from);
  saveDraft(from, {});
  addToDraft(to, draft);
}
