// Notices of this device's starts that have failed. The list hides ended rows, so they would otherwise go unseen.

import { findRow } from "../../core/rows.js";
import { h, KeyedCache } from "../../ui/dom.js";
import { forgetAct } from "../core/acts.js";
import { describeRefusal } from "../core/permissions.js";
import { setMessage } from "../ui/controls.js";
import { tapGuard } from "../ui/tap-guard.js";
import { editStart } from "./draft.js";

/** Whoever ended the agent already knows that it did not start. */
const ENDED_ON_PURPOSE = ["canceled", "killed"];

/** @param {Act} act */
export const isDroppedStart = (act) => act.method === "agent.run" && act.state === "dropped";

/** @param {Act} act */
function failureNotice(act) {
  const { profile, agent, name, text } = act.params;
  const agentName = findRow(act.row)?.path ?? name;
  const unnamed = profile ? `An agent from the profile “${profile}”` : `A new ${agent}`;
  const subject = agentName ? `“${agentName}” (${profile ?? agent})` : unnamed;
  const reason = h("div", "reason");
  setMessage(reason, describeRefusal(act.note));
  const dismiss = tapGuard.button("Dismiss", "quiet dismiss", () => forgetAct(act));
  const edit = tapGuard.button("Edit", "edit", () => editStart(act));
  return h(
    "div",
    "failed-start",
    h("div", { role: "status" }, h("b", "", `${subject} did not start.`), reason),
    Boolean(text) && h("p", "bubble plain", text ?? ""),
    h("div", "receipt", h("span"), dismiss, edit),
  );
}

export class FailedStarts {
  /** @type {KeyedCache<HTMLElement>} */
  #notices = new KeyedCache();

  /** @param {DeviceState} state */
  render({ acts }) {
    const failed = acts.filter((act) => isDroppedStart(act) && !ENDED_ON_PURPOSE.includes(act.reason ?? ""));
    const elements = failed.map((act) => this.#notices.get(act.id, () => failureNotice(act)));
    this.#notices.prune();
    return elements;
  }
}
