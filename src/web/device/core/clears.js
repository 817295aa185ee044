// Takes the reader and their draft to the new conversation, once this device's own clear has begun it.

import { replaceRoute } from "../../core/route.js";
import { findRow, idsOf } from "../../core/rows.js";
import { moveAct } from "./acts.js";
import { promptDrafts } from "./drafts.js";
import { state } from "./store.js";

/** @param {string} id The old conversation may have left the list, and the new one may not have reached it. */
function knownIds(id) {
  const row = findRow(id);
  return row ? idsOf(row) : [id];
}

/** @type {(from: string[], to: string[]) => void} */
function moveDraft(from, to) {
  const text = promptDrafts.load(from);
  if (!text) return;
  promptDrafts.save(from, null);
  promptDrafts.save(to, [text, promptDrafts.load(to)].filter(Boolean).join("\n"));
}

export function followClears() {
  for (const act of state.acts) {
    if (act.state !== "applied" || !act.newRow || act.row === act.newRow) continue;
    const oldIds = knownIds(act.row);
    moveDraft(oldIds, knownIds(act.newRow));
    // This also marks the act as followed, so that the old conversation can be opened again.
    moveAct(act, act.newRow);
    if (oldIds.includes(state.route.c)) replaceRoute({ c: act.newRow, view: "transcript", at: "" });
  }
}
