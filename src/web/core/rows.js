// Questions about rows that more than one screen asks.

import { secondsSince } from "./clock.js";
import { state } from "./store.js";

/** A row that stays out of contact is kept for weeks, and must not claim attention for all that time. */
const KEEPS_POSITION_S = 3600;

/** @param {string} id This may also be an id that the row had before. */
export function findRow(id) {
  return (
    state.rows.get(id) ??
    state.rows.get(state.replacedIds.get(id) ?? "") ??
    [...state.rows.values()].find((row) => row.aliases.includes(id))
  );
}

/** @param {Row} row */
export const environmentOf = (row) => state.environments.find(({ id }) => id === row.environment_id);

/** @param {Row} row Its present id comes first. */
export const idsOf = (row) => [row.id, ...row.aliases];

/** @param {Row} row */
export const parentOf = (row) => (row.parent_id ? findRow(row.parent_id) : undefined);

/**
 * Returns the id of the conversation that took over this one's pane, as after /new.
 * @param {Row} row
 */
export function findSuccessor(row) {
  const named = row.notes.find((note) => note.kind === "moved_on")?.conversation_id;
  if (named) return findRow(named)?.id ?? named;
  if (row.views.terminal.reason !== "not_on_screen") return undefined;
  const isShownHere = (/** @type {Row["locations"][number]} */ there) =>
    there.on_screen &&
    row.locations.some((here) => here.terminal_id === there.terminal_id && here.herdr_session === there.herdr_session);
  return [...state.rows.values()].find(
    (it) => it.environment_id === row.environment_id && it.locations.some(isShownHere),
  )?.id;
}

/** @param {Row} row A row that is out of contact shows its availability in place of a status. */
export const displayStatus = (row) =>
  row.status === "ended" || row.availability === "live" ? row.status : row.availability;

/** @param {Row} row It is sorted by its last status for a while, since losing contact answers no question. */
export function sortStatus(row) {
  const status = displayStatus(row);
  // An agent may ask a question and work on, and then needs a person as much as a blocked one.
  if (status === "working" && row.requests.length > 0) return "blocked";
  return status !== row.status && secondsSince(row.observed_at) < KEEPS_POSITION_S ? row.last_known_status : status;
}

/** @param {Row} row */
export const isWaiting = (row) => sortStatus(row) === "blocked";

/** @param {Row} row */
export const isUnconfirmed = (row) => row.status_source === "herdr" && !row.status_confirmed && row.status !== "ended";

/**
 * An older peer, or a dialog that the agent's record does not describe, gives only `waiting_for`.
 * @param {Row} row
 * @returns {OpenRequest[]}
 */
export function requestsOf({ requests, waiting_for: wait }) {
  if (requests.length > 0 || !wait) return requests;
  return [{ id: "", kind: wait.kind, tool: wait.tool, text: wait.command ?? wait.question ?? "", questions: [] }];
}
