// What is known about a conversation: in short above its tabs, and in full on the details tab.

/** @import { Row, View } from "./types.js" */
import { age } from "./clock.js";
import { fill, h } from "./dom.js";
import { badge, waitLine } from "./row.js";
import { environmentOf } from "./store.js";
import { basisOf, explainReason, joined, kindOf, lastKnown, nameOf, ownerOf, sentence, stateOf } from "./words.js";

/** @param {Row} row */
function originOf(row) {
  const environment = environmentOf(row);
  return environment ? `${row.origin} on ${nameOf(environment)} (${kindOf(environment)})` : row.origin;
}

/** @param {Row} row */
export function summaryOf(row) {
  const status = joined(lastKnown(row) ?? basisOf(row), row.background_work && "background work");
  return [
    h("p", "status", badge(stateOf(row)), " ", status),
    h(
      "p",
      "muted",
      "Observed ",
      age(row.observed_at),
      ` · ${row.provider} in ${originOf(row)} · owner: ${ownerOf(row)}`,
    ),
    waitLine(row),
    ...row.notes.map((note) => h("p", "gap", sentence(note.message))),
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
