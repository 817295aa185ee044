// The tab that lists all that is known about a conversation.

import { displayStatus } from "../core/rows.js";
import { h, patchChildren } from "../ui/dom.js";
import { lastKnownStatus, whyUnavailable } from "../ui/labels.js";
import { joinParts, sentence, verbatimLine } from "../ui/text.js";
import { describeContext, limitLabel } from "../ui/usage.js";
import { describeOrigin, MINOR_NOTES } from "./summary.js";

/** @param {Row} row */
function describeStatusSource(row) {
  if (row.status_source === "none") return null;
  if (row.status_source === "provider") return "from the agent's own record";
  if (row.status === "ended") return "no pane has it any more";
  if (row.status_confirmed) return "from the agent's hook, through herdr";
  if (row.requests.some(({ kind }) => kind === "dialog")) return "its screen shows a dialog";
  return "from herdr's reading of the screen, unconfirmed";
}

/** @param {Row} row */
function describeOwner({ owner }) {
  const proof = owner.confirmed && owner.pid ? `pid ${owner.pid}` : "unconfirmed";
  if (owner.kind === "herdr_pane") return `the process in the herdr pane (${proof})`;
  if (owner.kind === "other_process") return `a process outside herdr (${proof})`;
  if (owner.kind === "contested") return "contested: more than one process holds it";
  return owner.kind === "none" ? "none: no process holds it" : "unknown";
}

export class DetailsTab {
  element = h("dl", "properties");

  /** @type {Tab["render"]} */
  render(_state, row) {
    const { worktree } = row;
    const { terminal, transcript } = row.views;
    const locations = row.locations.map(
      (at) => `session ${at.herdr_session}, workspace ${at.workspace_label ?? at.workspace_id}, pane ${at.pane_id}`,
    );
    const notes = row.notes.filter(({ kind }) => MINOR_NOTES.includes(kind));
    const details = Object.entries({
      Title: row.title,
      Status: joinParts(lastKnownStatus(row) ?? displayStatus(row), describeStatusSource(row)),
      Agent: row.provider,
      Model: row.model,
      Mode: joinParts(row.mode, row.skips_approvals && "runs commands without asking"),
      Context: describeContext(row),
      Limits: row.usage?.limits.map(limitLabel).join("\n"),
      Running: row.tasks.map(({ kind, name }) => `${kind}: ${verbatimLine(name)}`).join("\n"),
      Directory: row.cwd,
      Branch: row.git_branch ?? worktree?.branch,
      Worktree:
        worktree &&
        [joinParts(worktree.path, worktree.state.replace("_", " ")), ...worktree.warnings.map(sentence)].join("\n"),
      Origin: describeOrigin(row),
      Owner: describeOwner(row),
      [row.availability === "live" ? "Where" : "Last seen in"]: locations.join("\n"),
      Transcript: transcript.available ? "available" : whyUnavailable(transcript),
      Terminal: terminal.available ? "available" : whyUnavailable(terminal),
      Id: row.id,
      Path: row.path,
      "Agent's id": row.native_session_id,
      Notes: notes.map((note) => sentence(note.message)).join("\n"),
    });
    const items = details.flatMap(([name, value]) => (value ? [h("dt", "", name), h("dd", "", value)] : []));
    patchChildren(this.element, ...items);
  }
}
