// Plain words for the API's values, the same as the commands use.

/** @import { Environment, Gap, Row } from "./types.js" */

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capital(text).replace(/\.?$/, ".");

/** @param {(string | null | undefined | false)[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Row} row */
export const titleOf = (row) => row.title ?? row.cwd ?? "(untitled)";

/** @param {Environment} environment */
export const nameOf = (environment) => environment.peer ?? environment.label;

/** @param {Environment} environment */
export const kindOf = ({ kind, distro }) => (kind && distro ? `${kind}:${distro}` : (kind ?? "unknown"));

/**
 * The status, or the reason why there is none.
 * @param {Row} row
 */
export const stateOf = (row) => (row.status === "ended" || row.availability === "live" ? row.status : row.availability);

/** @param {Row} row */
export function basisOf(row) {
  if (row.status_source === "none") return null;
  if (row.status_source === "provider") return "from the agent's own record";
  if (row.status === "ended") return "herdr no longer has it";
  if (row.status_confirmed) return "from the agent's hook, through herdr";
  return "from herdr's reading of the screen, unconfirmed";
}

/** @param {Row} row */
export function lastKnown(row) {
  if (stateOf(row) === row.status) return null;
  return row.last_known_status === "unknown" ? "status unknown" : `status unknown, was ${row.last_known_status}`;
}

/** @param {Row} row */
export function ownerOf({ owner }) {
  const proof = owner.confirmed && owner.pid ? `pid ${owner.pid}` : "unconfirmed";
  /** @type {Record<string, string>} */
  const words = {
    herdr_pane: `the process in the herdr pane (${proof})`,
    other_process: `a process outside herdr (${proof})`,
    contested: "contested: more than one process holds it",
    none: "none: its process has gone",
  };
  return words[owner.kind] ?? "unknown";
}

/** @param {Row} row */
export function waitOf({ waiting_for: wait }) {
  if (!wait) return null;
  if (wait.kind === "question") return { label: "Asks", text: wait.question, isCode: false };
  return { label: wait.tool ? `Wants approval for ${wait.tool}` : "Wants approval", text: wait.command, isCode: true };
}

/** @type {Record<string, string>} */
const REASONS = {
  no_native_id: "the agent's session id is not known",
  unsupported_provider: "there is no reader for this agent's files",
  not_found: "no transcript file was found in this environment; agents write it with the first prompt",
  unreadable: "the transcript file cannot be read or understood",
  invalid_native_id: "the reported session id is not a valid one",
  not_on_screen: "no pane is showing this conversation",
  ended: "the conversation has ended",
  offline: "its herdr session or environment is not answering",
};

export const explainReason = (reason = "unknown") => REASONS[reason] ?? reason;

/** @param {Gap} gap */
export function explainGap({ kind, count = 1 }) {
  /** @type {Record<string, string>} */
  const words = {
    damaged: `damaged records were skipped (${count})`,
    clipped: `long entries were cut (${count})`,
    missing: "the agent no longer has part of this history",
  };
  return sentence(words[kind] ?? `part of the history is not shown (${kind})`);
}

/**
 * One sentence for each part of an environment that cannot be seen.
 * @param {Environment} environment
 */
export function gapsOf(environment) {
  if (environment.problem) {
    return [`${nameOf(environment)} is ${environment.availability}: ${environment.problem.message}`];
  }
  return environment.herdr_sessions
    .filter(({ availability }) => availability !== "live")
    .map(
      ({ name, availability, problem }) =>
        `herdr session ${name} is ${availability}: ${problem?.message ?? "not confirmed yet"}`,
    );
}
