// The requests that have a card. One that has been settled stays for a moment, to say so.

/** @import { Row } from "../../types.js" */
/** @import { Act, Wait } from "../types.js" */
import { changed, store } from "../../core/store.js";
import { requestsOf } from "../../ui/labels.js";
import { actsOf, forget, NEWS_MS, sending } from "./acts.js";
import { keepAnswerDraft } from "./answer-drafts.js";

/** @type {Map<string, Wait[]>} By row, in the order in which the rows began to wait. */
const waits = new Map();

/** @param {Row} row */
export const waitsOf = (row) => waits.get(row.id) ?? [];
export const waitingRows = () => [...waits.keys()];

/**
 * @param {Row} row
 * @param {Wait} wait
 */
export const answerTo = (row, wait) => actsOf(row).find((act) => act.params.request_id === wait.request.id);

/**
 * @param {Row} row
 * @param {Act} act
 */
export const hasCard = (row, act) => waitsOf(row).some((wait) => wait.request.id === act.params.request_id);

/**
 * @param {Row} row
 * @param {Wait} wait One whose request is no longer open.
 */
function lingers(row, wait) {
  const act = answerTo(row, wait);
  if (act && !sending.has(act.id) && (act.state === "missing" || act.reason === "request_gone")) forget(act);
  if (!wait.goneAt || (act && sending.has(act.id))) {
    wait.goneAt = Date.now();
    setTimeout(changed, NEWS_MS + 50);
  }
  return Date.now() - wait.goneAt < NEWS_MS;
}

export function trackRequests() {
  for (const id of waits.keys()) if (!store.rows.has(id)) waits.delete(id);
  for (const row of store.rows.values()) {
    // Out of contact, nothing says that a request has gone.
    if (row.availability !== "live" && row.status !== "ended") continue;
    const open = requestsOf(row);
    const isOpen = (/** @type {Wait} */ wait) => open.some(({ id }) => id === wait.request.id);
    // A dialog without an id goes as soon as the agent says what it asks.
    const kept = waitsOf(row).filter((wait) => isOpen(wait) || (wait.request.id && lingers(row, wait)));
    for (const gone of waitsOf(row).filter((wait) => !kept.includes(wait))) keepAnswerDraft(gone.request.id, null);
    for (const request of open) {
      const known = kept.find((wait) => wait.request.id === request.id);
      if (known) Object.assign(known, { request, goneAt: 0 });
      else kept.push({ request, goneAt: 0, cards: {} });
    }
    if (kept.length > 0) waits.set(row.id, kept);
    else waits.delete(row.id);
  }
}
