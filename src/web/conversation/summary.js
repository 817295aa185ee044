// What is known about a conversation: in short above its tabs, and in full on the details tab.

/** @import { Location, Row, View } from "../types.js" */
import { age } from "../core/clock.js";
import { fill, h, withCode } from "../ui/dom.js";
import { badgeOf, failureLine, waitLine } from "../ui/row.js";
import { linkTo } from "../core/route.js";
import { environmentOf, findRow, store } from "../core/store.js";
import {
  basisOf,
  explainReason,
  isUnconfirmed,
  joined,
  kindOf,
  lastKnown,
  nameOf,
  ownerOf,
  sentence,
  stateOf,
} from "../ui/labels.js";

/** Notes that ask nothing of the reader, and so are left to the details. */
const ASIDES = ["herdr_id_stale", "session_mismatch"];
/** @type {Record<string, string>} */
const OWNERS = {
  herdr_pane: "owned by its pane",
  other_process: "owned by a process outside herdr",
  contested: "held by more than one process",
  none: "no process holds it",
};

/** @param {Row} row */
function originOf(row) {
  const environment = environmentOf(row);
  return environment ? `${row.origin} on ${nameOf(environment)} (${kindOf(environment)})` : row.origin;
}

/** @param {Row} row */
export function linkToRequests(row) {
  const line = waitLine(row);
  if (!line) return null;
  const link = h("a", "preview", line, h("span", "", "Open ›"));
  link.href = linkTo({ view: "requests" });
  link.dataset.tab = "requests";
  return link;
}

/**
 * The conversation that its pane went on to, as after /new.
 * @param {Row} row
 */
function successorOf(row) {
  const named = row.notes.find((note) => note.kind === "moved_on")?.conversation_id;
  if (named) return findRow(named)?.id ?? named;
  if (row.views.terminal.reason !== "not_on_screen") return undefined;
  const isShownHere = (/** @type {Location} */ there) =>
    there.on_screen &&
    row.locations.some((here) => here.terminal_id === there.terminal_id && here.herdr_session === there.herdr_session);
  const rows = [...store.rows.values()];
  return rows.find((other) => other.environment_id === row.environment_id && other.locations.some(isShownHere))?.id;
}

/** @param {string} id */
function linkToSuccessor(id) {
  const link = h(
    "a",
    "successor",
    h("p", "", "Its pane has moved on to another conversation."),
    h("span", "", "Open ›"),
  );
  link.href = linkTo({ c: id, view: "", at: "" });
  return link;
}

/** @param {Row} row */
export function summaryOf(row) {
  const status = joined(lastKnown(row), isUnconfirmed(row) && "unconfirmed", row.background_work && "background work");
  const successor = successorOf(row);
  const notes = row.notes.filter(({ kind }) => !ASIDES.includes(kind) && !(successor && kind === "moved_on"));
  return [
    h("p", "status muted", badgeOf(row), " ", joined(status, "observed "), age(row.observed_at)),
    h("p", "origin muted", `${row.provider} in ${originOf(row)} · ${OWNERS[row.owner.kind] ?? "owner unknown"}`),
    successor && linkToSuccessor(successor),
    failureLine(row),
    ...notes.map((note) => h("p", "gap", ...withCode(sentence(note.message)))),
    row.resume_command && h("p", "resume", "To resume: ", h("code", "", row.resume_command)),
  ];
}

/** @param {Row} row */
function factsOf(row) {
  const { terminal, transcript } = row.views;
  const places = row.locations.map(
    (at) => `session ${at.herdr_session}, workspace ${at.workspace_label ?? at.workspace_id}, pane ${at.pane_id}`,
  );
  return Object.entries({
    Title: row.title,
    Status: joined(lastKnown(row) ?? stateOf(row), basisOf(row)),
    Agent: row.provider,
    Model: row.model,
    Directory: row.cwd,
    Branch: row.git_branch,
    Origin: originOf(row),
    Owner: ownerOf(row),
    [row.availability === "live" ? "Where" : "Last seen in"]: places.join("\n"),
    Transcript: transcript.available ? "available" : explainReason(transcript.reason),
    Terminal: terminal.available ? "available" : explainReason(terminal.reason),
    Id: row.id,
    Path: row.path,
    "Agent's id": row.native_session_id,
    Notes: row.notes.flatMap(({ kind, message }) => (ASIDES.includes(kind) ? sentence(message) : [])).join("\n"),
  });
}

/**
 * @param {HTMLElement} parent
 * @returns {View}
 */
export function detailsView(parent) {
  const list = h("dl");
  parent.replaceChildren(list);
  return {
    update(row) {
      fill(list, ...factsOf(row).flatMap(([name, value]) => (value ? [h("dt", "", name), h("dd", "", value)] : [])));
    },
  };
}
