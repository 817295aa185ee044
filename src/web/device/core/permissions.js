// Says whether this device may act on a row, and why not. The sidecar checks again, so this is only for the user.

import { sentence } from "../../ui/text.js";
import { state } from "./store.js";

/** @param {?string} [message] */
export const describeRefusal = (message) =>
  sentence((message ?? "no reason was given").replace("; nothing was done", ""));

export const mayAct = () => state.deviceInfo?.device.role === "control";

/** @param {Row} row */
export const isResumable = (row) => row.status === "ended" && row.control.actions.includes("resume");

/**
 * Returns an empty string if the action is possible.
 * @param {Row} row
 * @param {Row["control"]["actions"][number] | "kill"} action
 */
export function whyDisabled(row, action) {
  if (!state.deviceInfo) return "Connecting…";
  if (!mayAct()) return "This device is paired only to view.";
  if (row.status === "ended" && action !== "resume") return "This conversation has ended.";
  if (state.connection !== "live") return "Not connected, so this may be out of date.";
  if (row.environment_id !== state.deviceInfo.environment_id) {
    return "This is in another environment. Pair with that one.";
  }
  if (action === "kill") return "";
  if (row.availability !== "live" && row.status !== "ended") {
    return "Its herdr session is not answering, so this may be out of date.";
  }
  return row.control.actions.includes(action) ? "" : describeRefusal(row.control.explanation);
}
