// Why this device cannot act on a row.

/** @import { Row } from "../../types.js" */
import { store } from "../../core/store.js";
import { mayAct, self } from "./api.js";
import { explain } from "../ui/receipt.js";

/**
 * Empty if it can.
 * @param {Row} row
 * @param {"prompt" | "interrupt" | "respond" | "kill"} action
 */
export function obstacleTo(row, action) {
  if (!self.state) return "Connecting…";
  if (!mayAct()) return "This device is paired only to view.";
  if (row.status === "ended") return "This conversation has ended.";
  if (store.link !== "live") return "Not connected, so this may be out of date.";
  if (row.environment_id !== self.state.environment_id) return "This is in another environment. Pair with that one.";
  if (action === "kill") return "";
  if (row.availability !== "live") return "Its herdr session is not answering, so this may be out of date.";
  return row.control.actions.includes(action) ? "" : explain(row.control.reason, row.control.explanation);
}
