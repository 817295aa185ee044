// Decides how long the note on an act that was carried out stays, so that it never stands below later things.

import { findRow } from "../../core/rows.js";
import { actsOf, forgetAct, SHOW_NOTE_MS } from "./acts.js";
import { state } from "./store.js";

/** @param {Act} act */
const isFresh = (act) => Date.now() - act.changedAt < SHOW_NOTE_MS;

/** @param {Act} act Its note says what a stop before the turn's next step does to it. */
const isAcceptedSteering = (act) => act.state === "applied" && act.params.when === "steer" && Boolean(act.note);

/** @type {(row: Row, act: Act) => boolean} */
const hasTurnEndedSince = (row, act) => Date.parse(row.last_turn?.ended_at ?? "") >= Date.parse(act.receivedAt ?? "");

/** @type {(row: Row, act: Act) => boolean} */
export const mayHaveBeenDiscarded = (row, act) =>
  isAcceptedSteering(act) && hasTurnEndedSince(row, act) && row.last_turn?.outcome === "interrupted";

/** @type {(row: Row, act: Act) => boolean} */
export const isNoteShown = (row, act) => !isAcceptedSteering(act) || isFresh(act) || mayHaveBeenDiscarded(row, act);

/** @type {(row: Row, act: Act) => boolean} */
function isOutdated(row, act) {
  if (isAcceptedSteering(act)) return hasTurnEndedSince(row, act) && !mayHaveBeenDiscarded(row, act);
  const hasLaterRequest = !isFresh(act) && row.requests.some(({ id }) => id !== act.params.request_id);
  return hasLaterRequest || actsOf(row).some((other) => other.at > act.changedAt);
}

export function forgetOutdatedNotes() {
  for (const act of state.acts) {
    const row = act.state === "applied" && act.note && findRow(act.row);
    if (row && isOutdated(row, act)) forgetAct(act);
  }
}
