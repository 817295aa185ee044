// Takes the reader and their draft to the new conversation, once this device's own clear has begun it.

import { replaceRoute } from "../../core/route.js";
import { moveAct } from "./acts.js";
import { keysOf, moveDraft } from "./drafts.js";
import { state } from "./store.js";

export function followClears() {
  for (const act of state.acts) {
    if (act.state !== "applied" || !act.newRow || act.row === act.newRow) continue;
    const oldIds = keysOf(act.row);
    moveDraft(act.row, act.newRow);
    // This also marks the act as followed, so that the old conversation can be opened again.
    moveAct(act, act.newRow);
    if (oldIds.includes(state.route.c)) replaceRoute({ c: act.newRow, view: "transcript", at: "" });
  }
}
