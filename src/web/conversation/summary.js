// Says in short, above the tabs, what is known about a conversation.

import { linkTo } from "../core/route.js";
import { environmentOf, findSuccessor, isUnconfirmed } from "../core/rows.js";
import { h, withCode } from "../ui/dom.js";
import { activityLabel, environmentKind, environmentName, lastKnownStatus, modeLabel } from "../ui/labels.js";
import { approvalsBadge, failureLine, requestLine, rowBadge } from "../ui/row.js";
import { tasksLine } from "../ui/step.js";
import { joinParts, sentence } from "../ui/text.js";
import { age } from "../ui/time.js";
import { usageLine } from "../ui/usage.js";

/** These notes ask nothing of the reader, so only the details tab shows them. */
export const MINOR_NOTES = ["herdr_id_stale", "session_mismatch"];
/** @type {Record<string, string>} */
const OWNERS = {
  herdr_pane: "owned by its pane",
  other_process: "owned by a process outside herdr",
  contested: "held by more than one process",
  none: "no process holds it",
};

/** @param {Row} row */
export function describeOrigin(row) {
  const environment = environmentOf(row);
  if (!environment) return row.origin;
  return `${row.origin} on ${environmentName(environment)} (${environmentKind(environment)})`;
}

/** @param {Row} row */
export function requestsLink(row) {
  const line = requestLine(row);
  if (!line) return null;
  const link = h("a", { className: "preview", href: linkTo({ view: "requests" }) }, line, h("span", "", "Open ›"));
  link.dataset.tab = "requests";
  return link;
}

/** @param {string} id */
function successorLink(id) {
  const text = h("p", "", "Its pane has moved on to another conversation.");
  return h("a", { className: "successor", href: linkTo({ c: id, view: "", at: "" }) }, text, h("span", "", "Open ›"));
}

/** @param {Row} row */
function modelAndMode(row) {
  const text = joinParts(row.model, modeLabel(row));
  const warning = approvalsBadge(row);
  return (text || warning) && h("p", "model-and-mode", warning, warning && " ", text);
}

/** @param {NonNullable<Row["worktree"]>} worktree */
function worktreeLine({ path, branch, state, kept_because: reason }) {
  const outcome = state === "removed" ? joinParts("removed", reason) : reason && `kept at ${path}, because ${reason}`;
  return h("p", "worktree muted", joinParts(`Worktree on ${branch}`, outcome));
}

/** @param {Row} row */
export function summaryOf(row) {
  const caveats = [lastKnownStatus(row), isUnconfirmed(row) && "unconfirmed", activityLabel(row)];
  const successor = findSuccessor(row);
  const notes = row.notes.filter(({ kind }) => !MINOR_NOTES.includes(kind) && !(successor && kind === "moved_on"));
  return [
    h("p", "status muted", rowBadge(row), " ", joinParts(...caveats, "observed "), age(row.observed_at)),
    modelAndMode(row),
    usageLine(row),
    tasksLine(row),
    h("p", "origin muted", `${row.provider} in ${describeOrigin(row)} · ${OWNERS[row.owner.kind] ?? "owner unknown"}`),
    row.worktree && worktreeLine(row.worktree),
    successor && successorLink(successor),
    failureLine(row),
    ...notes.map((note) => h("p", "gap", ...withCode(sentence(note.message)))),
    row.resume_command &&
      h("p", "resume", "To resume, type this where herdr runs: ", h("code", "", row.resume_command)),
  ];
}
