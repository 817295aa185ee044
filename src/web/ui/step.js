// Shows what a working agent is doing: its running call, and its subagents and background commands.

import { h } from "./dom.js";
import { capitalize, verbatimLine } from "./text.js";
import { duration } from "./time.js";

const TASK_KINDS = { subagent: "subagent", command: "background command" };

/** @param {Row} row The time comes before the command, since the end of the line may be cut. */
export function stepLine({ step }) {
  if (!step) return null;
  const time = step.started_at && h("span", "", " for ", duration(step.started_at));
  return h("p", "step", step.tool, time, step.text && ": ", step.text && h("code", "", verbatimLine(step.text)));
}

/** @param {Row} row */
export function tasksLine({ tasks }) {
  const names = tasks.map(({ kind, name }) => `${TASK_KINDS[kind]} “${verbatimLine(name)}”`);
  return names.length > 0 && h("p", "tasks muted", capitalize(names.join(", ")));
}
