// Tracks the requests that have a card. One that has been settled stays for a moment, to say so.

/** @import { TrackedRequest } from "./store.js" */
import { idsOf, requestsOf } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { actsOf, forgetAct, SHOW_OUTCOME_MS } from "./acts.js";
import { answerDrafts, promptDrafts } from "./drafts.js";
import { state } from "./store.js";

/** @param {Row} row */
export const trackedRequestsOf = (row) => state.trackedRequests.get(row.id) ?? [];

/** @type {(row: Row, request: OpenRequest) => Act | undefined} */
export const answerTo = (row, request) => actsOf(row).find((act) => act.params.request_id === request.id);

/** @type {(row: Row, act: Act) => boolean} */
export const hasCard = (row, act) => trackedRequestsOf(row).some(({ request }) => request.id === act.params.request_id);

/**
 * Records that a request has closed, and returns whether its card still stays.
 * @param {Row} row
 * @param {TrackedRequest} tracked
 */
function handleClosed(row, tracked) {
  const act = answerTo(row, tracked.request);
  const isSending = act && state.sendingActIds.has(act.id);
  if (act && !isSending && act.state === "missing") forgetAct(act);
  if (!tracked.closedAt || isSending) {
    tracked.closedAt = Date.now();
    setTimeout(notifyChange, SHOW_OUTCOME_MS + 50);
  }
  return Date.now() - tracked.closedAt < SHOW_OUTCOME_MS;
}

/**
 * Erases a closed request's draft. Words in it that never reached the agent go to the conversation's composer.
 * @param {Row} row
 * @param {OpenRequest} request
 */
function releaseDraft(row, request) {
  const draft = answerDrafts.load([request.id]);
  answerDrafts.save([request.id], null);
  const outcome = answerTo(row, request)?.state;
  if (!draft || outcome === "applied" || outcome === "unconfirmed") return;
  const written = draft.fields.filter(({ own }, index) => own !== request.questions[index]?.default);
  const texts = [draft.message, ...written.map(({ own }) => own)].filter((text) => text.trim());
  if (texts.length === 0) return;
  const keys = idsOf(row);
  promptDrafts.save(keys, [promptDrafts.load(keys), ...texts].filter(Boolean).join("\n"));
}

export function updateTrackedRequests() {
  for (const id of state.trackedRequests.keys()) {
    if (!state.rows.has(id)) state.trackedRequests.delete(id);
  }
  for (const row of state.rows.values()) {
    // A row that is out of contact does not say whether its requests have closed.
    if (row.availability !== "live" && row.status !== "ended") continue;
    const open = requestsOf(row);
    /** @type {TrackedRequest[]} */
    const kept = [];
    for (const tracked of trackedRequestsOf(row)) {
      const { id } = tracked.request;
      // A dialog without an id goes at once, since the agent has now said what it asks.
      if (open.some((request) => request.id === id) || (id && handleClosed(row, tracked))) kept.push(tracked);
      else releaseDraft(row, tracked.request);
    }
    for (const request of open) {
      const index = kept.findIndex((tracked) => tracked.request.id === request.id);
      kept[index < 0 ? kept.length : index] = { request, closedAt: 0 };
    }
    if (kept.length > 0) state.trackedRequests.set(row.id, kept);
    else state.trackedRequests.delete(row.id);
  }
}
