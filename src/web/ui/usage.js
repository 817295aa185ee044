// Shows how full an agent's context is, and the rate limit that binds.

import { h } from "./dom.js";
import { formatTime } from "./time.js";

/** Agents begin to compact by themselves not far above this. */
const NEARLY_FULL_PERCENT = 80;

/** @param {Row} row The result is null unless the agent has given both its tokens and its window. */
function contextPercent({ usage }) {
  const context = usage?.context;
  return context?.window ? Math.min(100, Math.floor((100 * context.tokens) / context.window)) : null;
}

/** @param {Row} row The result is empty unless the context is nearly full. */
export function fullContextLabel(row) {
  const percent = contextPercent(row) ?? 0;
  return percent >= NEARLY_FULL_PERCENT && row.status !== "ended" ? `context ${percent}% full` : "";
}

/** @param {Limit} limit */
export function limitLabel({ name, percent, resets_at: resetsAt }) {
  const spent = percent >= 100 ? "reached" : `${Math.floor(percent)}% used`;
  return `${name} limit ${spent}${resetsAt ? `, resets ${formatTime(resetsAt)}` : ""}`;
}

/** @param {Row} row The result is empty unless a limit stops the agent. */
export function spentLimitLabel({ usage, status }) {
  const limit = usage?.limits[0];
  return limit && limit.percent >= 100 && status !== "ended" ? limitLabel(limit) : "";
}

/** @param {Row} row */
export function describeContext({ usage }) {
  const counts = [usage?.context?.tokens, usage?.context?.window].flatMap((it) => it?.toLocaleString("en") ?? []);
  return counts.length > 0 ? `${counts.join(" of ")} tokens` : "";
}

/** @param {Row} row */
export function usageLine(row) {
  if (!row.usage) return null;
  const percent = contextPercent(row);
  const [limit] = row.usage.limits;
  const amount = percent === null ? describeContext(row) : `${percent || "<1"}%`;
  const meter = percent !== null && h("span", { className: "meter", ariaHidden: "true" });
  if (meter) meter.style.setProperty("--filled", `${percent}%`);
  const context = amount && h("span", fullContextLabel(row) && "urgent", meter, `Context ${amount}`);
  const limitText = limit && h("span", spentLimitLabel(row) && "urgent", limitLabel(limit));
  return h("p", "usage muted", context, context && limitText && " · ", limitText);
}
