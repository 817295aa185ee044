// One conversation in a list, and the parts of it that other screens show too.

import { displayStatus, environmentOf, isUnconfirmed } from "../core/rows.js";
import { h, patchChildren } from "./dom.js";
import { activityLabel, environmentName, lastKnownStatus, modeLabel, previewRequests, titleOf } from "./labels.js";
import { stepLine, tasksLine } from "./step.js";
import { capitalize, joinParts, stripMarkdown } from "./text.js";
import { age } from "./time.js";
import { fullContextLabel, spentLimitLabel } from "./usage.js";

/** @param {string} status Each status has a word and a shape, so that none depends on colour. */
export const badge = (status) => h("span", `badge ${status}`, capitalize(status));

/** @param {Row} row An agent that has not started has no status, so its badge shows its phase. */
export function rowBadge(row) {
  const status = displayStatus(row);
  return badge(status === "unknown" && (row.phase === "queued" || row.phase === "starting") ? row.phase : status);
}

/** @param {Row} row */
export const approvalsBadge = (row) =>
  row.skips_approvals && row.status !== "ended" && h("span", "badge skips-approvals", "Skips approvals");

/** @param {Row} row */
export function requestLine(row) {
  const preview = previewRequests(row);
  if (!preview) return null;
  const text = preview.text && h(preview.isCode ? "code" : "span", "", preview.text);
  return h("p", "wait", h("b", "", preview.label, text && ": "), text);
}

/** @param {Row} row A failure is no longer shown once another turn has begun. */
export function failureLine({ last_turn: turn, status }) {
  if (turn?.outcome !== "failed" || status === "working" || status === "blocked") return null;
  return h("p", "failure", turn.error ? `The last turn failed: ${turn.error}` : "The last turn failed");
}

/** @param {Row} row Managed agents share their workspaces, so only the folder tells their projects apart. */
function projectOf(row) {
  // A worktree is named after its agent, and the folder above it after its repository.
  if (row.worktree) return row.worktree.path.split(/[\\/]/).slice(-2).join("/");
  const workspace = row.managed ? null : row.locations[0]?.workspace_label;
  return workspace ?? row.cwd?.split(/[\\/]/).pop();
}

/**
 * A search passes an `excerpt` to show in place of the last message. A child agent has a `depth` above 0.
 * @typedef {{ row: Row, href: string, isOpen: boolean, showsEnvironment: boolean, excerpt?: Element, depth?: number }} RowProps
 */

export class RowItem {
  #link = h("a");
  #element = h("li", "", this.#link);
  /** @type {unknown[]} Most events change one row of many, so an item with the same inputs is not built again. */
  #inputs = [];
  #describe;

  /** @param {(row: Row) => string} [describe] It gives more words for the item's last line. */
  constructor(describe) {
    this.#describe = describe;
  }

  /**
   * @param {State} state
   * @param {RowProps} props
   */
  render(state, { row, href, isOpen, showsEnvironment, excerpt }) {
    const status = displayStatus(row);
    const environment = showsEnvironment && state.environments.length > 1 && environmentOf(row);
    const inputs = [row, status, href, isOpen, environment && environmentName(environment), excerpt];
    if (inputs.every((input, index) => input === this.#inputs[index])) return this.#element;
    this.#inputs = inputs;
    const about = joinParts(
      row.provider,
      // Warnings come before locations, since the end of the line may be cut.
      row.owner.kind === "contested" && "contested",
      isUnconfirmed(row) && "unconfirmed",
      activityLabel(row),
      spentLimitLabel(row),
      fullContextLabel(row),
      row.mode !== "default" && row.status !== "ended" && modeLabel(row),
      row.worktree?.kept_because && "worktree kept",
      this.#describe?.(row),
      projectOf(row),
      environment && environmentName(environment),
    );
    const lastKnown = lastKnownStatus(row);
    const lastMessage = !lastKnown && row.last_message && h("p", "excerpt", stripMarkdown(row.last_message));
    const time = lastKnown ? h("span", "", "observed ", age(row.observed_at)) : age(row.status_changed_at);
    this.#link.className = `row ${status}`;
    this.#link.href = href;
    this.#link.dataset.id = row.id;
    this.#link.ariaCurrent = isOpen ? "true" : null;
    patchChildren(
      this.#link,
      h("bdi", "title", titleOf(row)),
      excerpt ?? requestLine(row) ?? failureLine(row) ?? stepLine(row) ?? lastMessage,
      !excerpt && tasksLine(row),
      lastKnown && h("p", "last-known", capitalize(lastKnown)),
      approvalsBadge(row),
      h("div", "bar muted", rowBadge(row), h("span", "about", about), !excerpt && time),
    );
    return this.#element;
  }
}
