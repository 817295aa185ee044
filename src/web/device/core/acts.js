// Each act is stored with its `command_id` before it is sent, and kept until its outcome has been shown.
// Only a tap sends an act, also the second time. By itself the page only asks what became of it.

import { ApiError, hasCode } from "../../core/api.js";
import { findRow } from "../../core/rows.js";
import { loadJson, onSavedByOtherTab, save } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { post } from "./api.js";
import { addToDraft, loadDraft, randomId } from "./drafts.js";
import { state } from "./store.js";

/**
 * @typedef {object} Act
 * @property {string} id This is the `command_id`.
 * @property {string} method
 * @property {ActParams} params
 * @property {boolean} [hasSecret] Its `answers` are only in `state.secretAnswers`, since the rest of an act is stored.
 * @property {AttachmentDraft[]} [attachments] These have the names of the uploads that `params` lists.
 * @property {SentReview} [review]
 * @property {string} row This is the conversation's id. It is empty for a start that has no receipt yet.
 * @property {Receipt["state"] | "lost" | "missing"} state A refusal counts as `dropped`. A `lost` act got no reply.
 *   The sidecar has since said that it does not have a `missing` one, which may yet be on its way.
 * @property {?string} [newRow] This is the id of the conversation that a `conversation.clear` has begun.
 * @property {?string} [reason]
 * @property {?string} [note]
 * @property {string} [receivedAt] This is by the sidecar's clock.
 * @property {number} at
 * @property {number} changedAt
 */

const STORAGE_NAME = "device.acts";
const RECALLED_IDS_NAME = "device.recalled";
/** The sidecar forgets an id after 24 hours, and would then take a retry for a new act. */
const EXPIRY_MS = 23 * 3600_000;
const APPLIED_EXPIRY_MS = 600_000;
export const SHOW_OUTCOME_MS = 2500;
export const SHOW_NOTE_MS = 8000;
const POLL_MS = 2000;
/** An act that has not changed for this long is polled only on every fifth round. */
const FAST_POLLING_MS = 60_000;
/** After these errors nothing was done, unless the error is marked `unconfirmed`. */
const REFUSALS = ["invalid_request", "forbidden", "unsupported", "state_conflict", "not_found", "ambiguous_target"];

/** @param {Act} act A prompt that has been queued for a time is kept until after that time. */
const keptFrom = (act) => (act.receivedAt && Date.parse(act.params.not_before ?? "")) || act.at;

/** @param {Act} act */
const isExpired = (act) =>
  Date.now() - keptFrom(act) >= (act.state === "applied" && !act.note ? APPLIED_EXPIRY_MS : EXPIRY_MS);

/** @param {Act} act An agent may confirm a clear before its receipt can name the new conversation. */
const awaitsNewRow = (act) => act.method === "conversation.clear" && !act.newRow && !act.note;

/** @param {Act} act */
const isFinal = (act) => (act.state === "applied" && !awaitsNewRow(act)) || act.state === "dropped";

/** @param {Act} act */
export const needsAttention = (act) => act.state !== "applied" && act.state !== "queued";

/** @param {Row} row */
export const actsOf = (row) => state.acts.filter((act) => act.row === row.id || row.aliases.includes(act.row));

export const findStartWithoutRow = () => state.acts.find((act) => act.method === "agent.run" && !act.row);

const loadActs = () => /** @type {Act[]} */ (loadJson(STORAGE_NAME) ?? []).filter((act) => !isExpired(act));

/** @param {Act[]} acts They must come from `loadActs`, since another tab may have changed what is stored. */
export function saveActs(acts) {
  // The receipt of this device's own cancellation says enough about the prompt.
  const canceledIds = acts.map((act) => act.params.prompt_command_id);
  state.acts = acts.filter((act) => act.reason !== "canceled" || !canceledIds.includes(act.id));
  save(STORAGE_NAME, JSON.stringify(state.acts));
  for (const id of state.secretAnswers.keys()) {
    if (!state.acts.some((act) => act.id === id && !isFinal(act))) state.secretAnswers.delete(id);
  }
  notifyChange();
}

/** @param {Act} act */
export const forgetAct = (act) => saveActs(loadActs().filter(({ id }) => id !== act.id));

/** @type {(act: Act, row: string) => void} Its receipt is shown with that conversation from now on. */
export const moveAct = (act, row) => saveActs(loadActs().map((it) => (it.id === act.id ? { ...it, row } : it)));

/** @param {Act} act A review that was refused or cancelled leaves its act, and becomes a draft again. */
function takeBackReview(act) {
  if (!act.review) return;
  const comments = act.review.comments.map((it) => ({ ...it, refusals: (it.refusals ?? 0) + 1 }));
  // Another tab may have heard of the refusal first.
  const isBack = loadDraft(act.row).comments.some(({ id }) => id === comments[0].id);
  if (!isBack) addToDraft(act.row, { text: act.review.remark, attachments: act.attachments, comments });
  delete act.attachments;
  delete act.review;
  delete act.params.text;
}

/**
 * @param {string} id
 * @param {Partial<Act>} outcome
 */
function recordOutcome(id, outcome) {
  const acts = loadActs();
  const act = acts.find((known) => known.id === id);
  if (act && !isFinal(act) && (act.state !== outcome.state || act.note !== outcome.note || outcome.newRow)) {
    Object.assign(act, outcome, { changedAt: Date.now() });
    // Under a reused id another version has arrived, so these comments must not be offered for sending again.
    if (act.state === "dropped" && act.reason !== "command_id_reused") takeBackReview(act);
  }
  saveActs(acts);
  setTimeout(notifyChange, SHOW_OUTCOME_MS + 50);
  if (outcome.note) setTimeout(notifyChange, SHOW_NOTE_MS + 50);
}

/** @param {Receipt} receipt */
const outcomeOfReceipt = ({ state, reason, note, at, conversation_id: row, new_conversation_id: newRow }) => ({
  state,
  reason,
  note,
  row,
  newRow,
  receivedAt: at,
});

/** @type {(error: ApiError) => Partial<Act>} */
function outcomeOfError({ code, message, details: { receipt, reason, unconfirmed } }) {
  if (unconfirmed) {
    // The rest of that message tells a script how to repeat the act.
    const [note] = message.split(". The act may have happened");
    return { ...(receipt && outcomeOfReceipt(receipt)), state: "unconfirmed", reason, note };
  }
  if (reason === "command_id_reused") {
    return { state: "dropped", reason, note: "an earlier version of it had arrived after all" };
  }
  if (receipt) return { ...outcomeOfReceipt(receipt), note: message };
  const isRefusal = REFUSALS.includes(code) || reason === "no_such_directory";
  return { state: isRefusal ? "dropped" : "lost", reason, note: message };
}

/** @param {Act} act */
export async function sendAct(act) {
  const answers = act.hasSecret ? state.secretAnswers.get(act.id) : act.params.answers;
  // A reload loses a secret, and the form then asks for it again.
  if (isExpired(act) || (act.hasSecret && !answers)) return forgetAct(act);
  state.sendingActIds.add(act.id);
  // That the last try did not arrive says nothing about this one.
  recordOutcome(act.id, { state: "lost", note: null });
  try {
    const receipt = await post(`control/${act.method}`, { ...act.params, answers, command_id: act.id });
    recordOutcome(act.id, outcomeOfReceipt(receipt));
  } catch (error) {
    if (error instanceof ApiError) recordOutcome(act.id, outcomeOfError(error));
  }
  state.sendingActIds.delete(act.id);
  notifyChange();
}

/** @type {() => Record<string, string>} For each method, this has the id that its next act will use. */
const loadRecalledIds = () => loadJson(RECALLED_IDS_NAME) ?? {};

/**
 * Forgets an act whose text is about to be edited. A `missing` one may still be on its way, so the edited one will
 * go under the same id, and the sidecar then takes only one of the two.
 * @param {Act} act
 */
export function recallAct(act) {
  if (act.state === "missing") save(RECALLED_IDS_NAME, JSON.stringify({ ...loadRecalledIds(), [act.method]: act.id }));
  forgetAct(act);
}

/** @type {(method: string, ownId?: string) => string} */
function takeCommandId(method, ownId) {
  const { [method]: recalledId, ...others } = loadRecalledIds();
  if (recalledId) save(RECALLED_IDS_NAME, JSON.stringify(others));
  return recalledId ?? ownId ?? `device-${randomId()}`;
}

/**
 * @param {string} method
 * @param {ActParams} params
 * @param {{ hasSecret?: boolean, review?: SentReview, attachments?: AttachmentDraft[] }} [options]
 */
export function performAct(method, params, { hasSecret, review, attachments = [] } = {}) {
  const id = takeCommandId(method, review?.id);
  /** @type {Act} */
  const act = { id, method, params, row: params.target ?? "", state: "lost", at: Date.now(), changedAt: Date.now() };
  if (hasSecret) {
    state.secretAnswers.set(id, params.answers);
    Object.assign(act, { hasSecret, params: { ...params, answers: undefined } });
  }
  if (attachments.length > 0) {
    Object.assign(act, { attachments, params: { ...params, attachments: attachments.map((draft) => draft.id) } });
  }
  saveActs([...loadActs().filter((other) => other.id !== id), { ...act, review }]);
  sendAct(act);
  return id;
}

/** @param {Act} act */
async function fetchReceipt({ id, changedAt }) {
  try {
    recordOutcome(id, outcomeOfReceipt(await post("control/command.get", { command_id: id })));
  } catch (error) {
    const act = loadActs().find((known) => known.id === id);
    const isUnchanged = act?.state === "lost" && act.changedAt === changedAt && !state.sendingActIds.has(id);
    if (hasCode(error, "not_found") && isUnchanged) recordOutcome(id, { state: "missing" });
  }
}

/** @param {Act} act A queued act is settled when its conversation ends, however long it has waited. */
const mayChangeSoon = (act) =>
  Date.now() - act.changedAt < FAST_POLLING_MS || (act.state === "queued" && findRow(act.row)?.status === "ended");

/** Loads the stored acts, and keeps asking about those that are not final. */
export async function trackActs() {
  state.acts = loadActs();
  onSavedByOtherTab(STORAGE_NAME, () => {
    state.acts = loadActs();
    notifyChange();
  });
  for (let round = 1; ; round++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const open = state.acts.filter((act) => !isFinal(act) && !state.sendingActIds.has(act.id));
    const due = open.filter((act) => round % 5 === 0 || mayChangeSoon(act));
    if (state.connection === "live" && !document.hidden) await Promise.all(due.map(fetchReceipt));
  }
}
