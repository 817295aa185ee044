// Plain words for the API's values.

/** @import { Environment, Gap, Request, Row } from "../types.js" */
import { verbatim } from "./dom.js";

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capital(text).replace(/\.?$/, ".");

/** @param {(string | null | undefined | false)[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * Markdown that was cut to one line, without its commonest marks. The cut may have left one open.
 * @param {string} line
 */
export function withoutMarks(line) {
  const plain = (/** @type {string} */ prose) =>
    prose
      .replace(/(^| )#{1,6} /g, "$1")
      .replace(/(^|[ (])(\*{1,3}|~~)(?=[\p{L}\p{N}])(.*?)(?:\2|$)/gu, "$1$3")
      .replace(/^\*\*|\*\*$|(?<=[\p{L}\p{N}.:])\*\*/gu, "");
  const parts = line.replace(/\[([^\]]+)\]\(\S+\)/g, "$1").split(/`+/);
  return parts.map((part, index) => (index % 2 ? part : plain(part))).join("");
}

/** @param {Row} row */
export const titleOf = (row) => row.title ?? (row.managed ? row.path : row.cwd) ?? "(untitled)";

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
  if (row.status === "ended") return "no pane has it any more";
  if (row.status_confirmed) return "from the agent's hook, through herdr";
  return "from herdr's reading of the screen, unconfirmed";
}

/** @param {Row} row */
export const isUnconfirmed = (row) => row.status_source === "herdr" && !row.status_confirmed && row.status !== "ended";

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
    none: "none: no process holds it",
  };
  return words[owner.kind] ?? "unknown";
}

/**
 * An older peer, or a dialog that the agent's record does not describe, gives only `waiting_for`.
 * @param {Row} row
 * @returns {Request[]}
 */
export function requestsOf({ requests, waiting_for: wait }) {
  if (requests.length > 0 || !wait) return requests;
  return [{ id: "", kind: wait.kind, tool: wait.tool, text: wait.command ?? wait.question ?? "", questions: [] }];
}

/** @param {Request} request */
export function askLabel({ kind, tool, text, subagent }) {
  let label = text ? "asks" : "waits at a dialog";
  if (kind === "plan") label = "wants approval for a plan";
  if (kind === "approval") label = tool ? `wants approval for ${tool}` : "wants approval";
  return subagent ? `A subagent ${label}` : capital(label);
}

/**
 * The first request in short, and how many more there are.
 * @param {Row} row
 */
export function waitOf(row) {
  const [first, ...others] = requestsOf(row);
  if (!first) return null;
  const label = askLabel(first) + (others.length > 0 ? ` (1 of ${others.length + 1})` : "");
  return { label, text: verbatim(first.text).replaceAll("\n", "↵"), isCode: first.kind === "approval" };
}

/**
 * Says nothing once another turn has begun.
 * @param {Row} row
 */
export function failureOf({ last_turn: last, status }) {
  if (last?.outcome !== "failed" || status === "working" || status === "blocked") return null;
  return last.error ? `The last turn failed: ${last.error}` : "The last turn failed";
}

/** @type {Record<string, string>} */
const REASONS = {
  no_native_id: "the agent has not said which conversation this is",
  unsupported_provider: "Spyglass cannot read this agent's files",
  not_found: "no file was found for it; agents write one with the first prompt",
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
