// The page's copy of the listing. It follows `Listing::apply` and `lose_contact` in src/model/event.rs.

/** @import { Availability, Environment, Row, StreamEvent } from "../types.js" */
import { setClock } from "./clock.js";

export const store = {
  /** @type {Map<string, Row>} */
  rows: new Map(),
  /** @type {Environment[]} */
  environments: [],
  /** @type {Map<string, string>} Provisional ids, and the ids that replaced them. */
  replaced: new Map(),
  /** @type {"connecting" | "live" | "lost" | "signed_out"} */
  link: "connecting",
  /** Why the sidecar cannot be reached, or empty. */
  problem: "",
  /** Whether ended rows were asked for. */
  hasEnded: false,
  /** Counts snapshots, each of which may drop a row that was fetched by itself. */
  snapshots: 0,
};

const changes = new EventTarget();
let isPending = false;

/** @param {() => void} listener */
export const onChange = (listener) => changes.addEventListener("change", listener);

/** Tells the listeners once for a burst. Not by a timer or a frame, which a hidden tab holds back. */
export function changed() {
  if (isPending) return;
  isPending = true;
  queueMicrotask(() => {
    isPending = false;
    changes.dispatchEvent(new Event("change"));
  });
}

/** @param {StreamEvent} event */
export function apply(event) {
  switch (event.type) {
    case "snapshot":
      setClock(event.at);
      store.rows = new Map(event.conversations.map((row) => [row.id, row]));
      store.environments = event.environments;
      store.link = "live";
      store.problem = "";
      store.snapshots += 1;
      break;
    case "conversation":
      store.rows.set(event.conversation.id, event.conversation);
      break;
    case "removed":
      store.rows.delete(event.conversation_id);
      if (event.replaced_by) store.replaced.set(event.conversation_id, event.replaced_by);
      break;
    case "environment": {
      const index = store.environments.findIndex((known) => known.peer === event.environment.peer);
      store.environments[index < 0 ? store.environments.length : index] = event.environment;
      break;
    }
    case "heartbeat":
      setClock(event.at);
      store.environments = event.environments;
      for (const row of store.rows.values()) {
        if (row.availability !== "live" || row.status === "ended") continue;
        const seen = environmentOf(row)?.observed_at;
        if (seen && seen > row.observed_at) row.observed_at = seen;
      }
  }
  changed();
}

/**
 * Withdraws every claim that needs a current observation.
 * @param {Exclude<Availability, "live">} availability
 * @param {string} problem
 */
export function loseContact(availability, problem) {
  for (const part of [...store.rows.values(), ...store.environments]) {
    if (part.availability !== "offline") part.availability = availability;
  }
  for (const row of store.rows.values()) {
    if (row.status === "ended") continue;
    row.status = "unknown";
    row.status_source = "none";
    row.status_confirmed = false;
    row.waiting_for = null;
    row.background_work = false;
    row.owner = { kind: "unknown", pid: null, confirmed: false };
    row.views.terminal = { available: false, reason: "offline" };
  }
  if (store.link !== "signed_out") store.link = "lost";
  store.problem = problem;
  changed();
}

export function forgetAll() {
  store.rows.clear();
  store.environments = [];
  store.link = "signed_out";
  store.problem = "";
  changed();
}

/** @param {Row} row */
export const environmentOf = (row) => store.environments.find(({ id }) => id === row.environment_id);

/** @param {string} id A present id, or one that the row had before. */
export function findRow(id) {
  return (
    store.rows.get(id) ??
    store.rows.get(store.replaced.get(id) ?? "") ??
    [...store.rows.values()].find((row) => row.aliases.includes(id))
  );
}
