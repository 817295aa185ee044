// Fetches an open conversation that the store lacks. The stream leaves ended rows out, and a link may hold a path.

import { describeError, get, hasCode } from "../core/api.js";
import { replaceRoute } from "../core/route.js";
import { notifyChange, state } from "../core/store.js";

/** @param {string} target */
export async function lookUp(target) {
  // Each snapshot may drop a row that was fetched here, so it is fetched again.
  const lookup = { key: `${state.snapshotCount} ${target}`, problem: "" };
  if (lookup.key === state.lookup.key || state.connection !== "live") return;
  state.lookup = lookup;
  try {
    /** @type {{ conversation: Row }} */
    const { conversation } = await get(`conversations/${encodeURIComponent(target)}`, {});
    if (lookup !== state.lookup) return;
    state.lookup = { key: "", problem: "" };
    if (state.connection !== "live") return;
    if (!state.rows.has(conversation.id)) state.rows.set(conversation.id, conversation);
    if (state.route.c === target) replaceRoute({ c: conversation.id });
  } catch (error) {
    const isUnknown = hasCode(error, "not_found");
    lookup.problem = isUnknown ? "This conversation is not known here, or has expired" : describeError(error);
  }
  notifyChange();
}
