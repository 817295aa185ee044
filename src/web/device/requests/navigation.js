// Decides where the request of a conversation that has just been opened is shown.

import { replaceRoute } from "../../core/route.js";
import { findRow } from "../../core/rows.js";
import { state } from "../core/store.js";
import { toast } from "../ui/toast.js";
import { isLong } from "./card.js";

/** One short request is best answered below what led to it. Others open on the requests tab, which is the default. */
export function chooseTabForRequest() {
  const { c, view, at } = state.route;
  const row = c && state.connection === "live" && findRow(c);
  if (!row) return;
  if (state.linkedRequestId && !row.requests.some(({ id }) => id === state.linkedRequestId)) {
    if (row.availability === "live") toast.show("That request has already been settled.");
    state.linkedRequestId = "";
  }
  const [first, second] = row.requests;
  if (view || at || !first || second || isLong(first) || first.questions.length > 1) return;
  state.linkedRequestId = "";
  if (row.views.transcript.available) replaceRoute({ view: "transcript" });
}
