// Keeps the store's rows and environments up to date, as `Listing` does in src/model/event.rs.

import { setClock } from "./clock.js";
import { environmentOf } from "./rows.js";
import { notifyChange, state } from "./store.js";

/** @param {StreamEvent} event */
export function applyEvent(event) {
  switch (event.type) {
    case "snapshot":
      setClock(event.at);
      state.rows = new Map(event.conversations.map((row) => [row.id, row]));
      state.environments = event.environments;
      state.connection = "live";
      state.connectionProblem = "";
      state.snapshotCount += 1;
      break;
    case "conversation":
      state.rows.set(event.conversation.id, event.conversation);
      break;
    case "removed":
      state.rows.delete(event.conversation_id);
      if (event.replaced_by) state.replacedIds.set(event.conversation_id, event.replaced_by);
      break;
    case "environment": {
      const index = state.environments.findIndex((known) => known.peer === event.environment.peer);
      state.environments[index < 0 ? state.environments.length : index] = event.environment;
      break;
    }
    case "heartbeat":
      setClock(event.at);
      state.environments = event.environments;
      for (const row of state.rows.values()) {
        if (row.availability !== "live" || row.status === "ended") continue;
        const observedAt = environmentOf(row)?.observed_at;
        if (observedAt && observedAt > row.observed_at) row.observed_at = observedAt;
      }
  }
  notifyChange();
}

/**
 * Withdraws every claim that needs a current observation, as `lose_contact` does in src/model/conversation.rs.
 * @param {"stale" | "offline"} availability
 * @param {string} problem
 */
export function loseContact(availability, problem) {
  const sessions = state.environments.flatMap((environment) => environment.herdr_sessions);
  for (const part of [...state.rows.values(), ...state.environments, ...sessions]) {
    if (part.availability !== "offline") part.availability = availability;
  }
  for (const row of state.rows.values()) {
    if (row.status === "ended") continue;
    if (row.status !== "unknown") row.status_changed_at = new Date(state.sidecarTime()).toISOString();
    row.status = "unknown";
    row.status_source = "none";
    row.status_confirmed = false;
    row.provider_status = null;
    row.waiting_for = null;
    row.activity = null;
    row.background_work = false;
    row.step = null;
    row.tasks = [];
    row.turn = null;
    row.requests = [];
    row.owner = { kind: "unknown", pid: null, confirmed: false };
    row.views.terminal = { available: false, reason: "offline" };
    row.control = { via: "none", actions: [], reason: row.availability, explanation: problem };
  }
  if (state.connection !== "signed_out") state.connection = "lost";
  state.connectionProblem = problem;
  notifyChange();
}

export function clearListing() {
  state.rows.clear();
  state.environments = [];
  state.connection = "signed_out";
  state.connectionProblem = "";
  notifyChange();
}
