// Plain words for the API's values, where more than one screen shows them.

import { displayStatus, requestsOf } from "../core/rows.js";
import { capitalize, verbatimLine } from "./text.js";

/** @type {Record<string, string>} */
const UNAVAILABLE_REASONS = {
  no_native_id: "the agent has not said which conversation this is",
  unsupported_provider: "Spyglass cannot read this agent's files",
  not_found: "no file was found for it; agents write one with the first prompt",
  unreadable: "the transcript file cannot be read or understood",
  invalid_native_id: "the reported session id is not a valid one",
  not_on_screen: "no pane is showing this conversation",
  ended: "the conversation has ended",
  offline: "its herdr session or environment is not answering",
};

/** @param {Row["views"]["terminal"]} view */
export const whyUnavailable = ({ reason }) => (reason ? (UNAVAILABLE_REASONS[reason] ?? reason) : "unknown");

/** @param {Row} row */
export const titleOf = (row) => row.title ?? (row.managed ? row.path : row.cwd) ?? "(untitled)";

/** @param {Environment} environment */
export const environmentName = (environment) => environment.peer ?? environment.label;

/** @param {Environment} environment */
export const environmentKind = ({ kind, distro }) => (kind && distro ? `${kind}:${distro}` : (kind ?? "unknown"));

/** @param {Row} row The result is null while the row is in contact. */
export function lastKnownStatus(row) {
  if (displayStatus(row) === row.status) return null;
  return row.last_known_status === "unknown" ? "status unknown" : `status unknown, was ${row.last_known_status}`;
}

/** @type {Record<string, string>} */
const ACTIVITIES = { compacting: "compacting", rate_limited: "rate limited", retrying: "retrying" };

/** @param {Row} row The result says what the status alone does not, and is empty if there is nothing to add. */
export const activityLabel = (row) => ACTIVITIES[row.activity ?? ""] ?? (row.background_work ? "background work" : "");

/** @param {Row} row */
export const modeLabel = ({ mode }) => mode && `${mode} mode`;

/** @param {Row} row */
export function phaseLabel({ phase, queue_position: position, exit_reason: exitReason }) {
  return position ? `#${position} in the queue` : (exitReason ?? phase ?? "");
}

/** @param {OpenRequest} request */
export function requestLabel({ kind, tool, text, subagent }) {
  let label = text && kind !== "dialog" ? "asks" : "waits at a dialog";
  if (kind === "plan") label = "wants approval for a plan";
  if (kind === "approval") label = tool ? `wants approval for ${tool}` : "wants approval";
  return subagent ? `A subagent ${label}` : capitalize(label);
}

/** @param {Row} row The preview has its first request in short, and says how many there are. */
export function previewRequests(row) {
  const requests = requestsOf(row);
  const [first] = requests;
  if (!first) return null;
  const count = requests.length > 1 ? ` (1 of ${requests.length})` : "";
  const warnings = (first.warnings ?? []).map((warning) => ` [${warning}]`).join("");
  const folder = first.cwd ? ` in ${first.cwd}` : "";
  return {
    label: verbatimLine(requestLabel(first) + warnings + folder + count),
    text: verbatimLine(first.text),
    isCode: first.kind === "approval",
  };
}

/** @param {number} count */
export const needYou = (count) => `${count} ${count === 1 ? "needs" : "need"} you`;
