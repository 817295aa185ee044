// Says whether this device may act on a row, and why not. The sidecar checks again, so this is only for the user.

import { sentence } from "../../ui/text.js";
import { state } from "./store.js";

/** @type {Record<string, string>} The sidecar's own words for these reasons name flags and commands. */
const REASONS = {
  working: "the agent had begun to work",
  background_work: "the agent has work running in the background",
  blocked: "the agent has a dialog open",
  status_unknown: "the agent's status is not known",
  not_started: "the agent has not started yet",
};

/** @type {(reason?: ?string, message?: ?string) => string} */
export const describeRefusal = (reason, message) =>
  sentence(REASONS[reason ?? ""] ?? (message ?? "no reason was given").replace("; nothing was done", ""));

export const mayAct = () => state.deviceInfo?.device.role === "control";

/**
 * Returns an empty string if the action is possible.
 * @param {Row} row
 * @param {Row["control"]["actions"][number] | "kill"} action
 */
export function whyDisabled(row, action) {
  if (!state.deviceInfo) return "Connecting…";
  if (!mayAct()) return "This device is paired only to view.";
  if (row.status === "ended") return "This conversation has ended.";
  if (state.connection !== "live") return "Not connected, so this may be out of date.";
  if (row.environment_id !== state.deviceInfo.environment_id) {
    return "This is in another environment. Pair with that one.";
  }
  if (action === "kill") return "";
  if (row.availability !== "live") return "Its herdr session is not answering, so this may be out of date.";
  return row.control.actions.includes(action) ? "" : describeRefusal(row.control.reason, row.control.explanation);
}
