// Managed agents in the list: their phase, and each child below its parent.

/** @import { Row } from "../../types.js" */
import { findRow } from "../../core/store.js";
import { joined } from "../../ui/labels.js";
import { self } from "../core/api.js";
import { waitingRows } from "../core/requests.js";

/** @type {WeakMap<Row, number>} */
const depths = new WeakMap();

/** @param {Row} row */
export const depthOf = (row) => depths.get(row) ?? 0;

/** @param {Row} row */
export const parentOf = (row) => (row.parent_id ? findRow(row.parent_id) : undefined);

/** @param {Row} row */
export function phaseOf({ phase, queue_position: position, exit_reason: exit }) {
  return position ? `#${position} in the queue` : (exit ?? phase ?? "");
}

/** @param {Row} row */
export const managedFacts = (row) =>
  row.managed ? joined(row.phase !== "running" && phaseOf(row), row.title && row.path) : "";

/** @param {Row[]} rows */
export function order(rows) {
  // One that begins to wait goes below the others, and so moves no card that can be answered here.
  const waiting = waitingRows().flatMap((id) => rows.find((row) => row.id === id) ?? []);
  const isElsewhere = (/** @type {Row} */ row) => Number(row.environment_id !== self.state?.environment_id);
  waiting.sort((a, b) => isElsewhere(a) - isElsewhere(b));
  const open = new Set(rows.filter((row) => row.status !== "ended" && !waiting.includes(row)));
  /** @type {Map<Row | undefined, Row[]>} */
  const children = new Map();
  for (const row of open) {
    const parent = parentOf(row);
    const above = parent && open.has(parent) ? parent : undefined;
    children.set(above, [...(children.get(above) ?? []), row]);
  }
  for (const row of rows) depths.delete(row);
  /** @type {(parent: Row | undefined, depth: number) => Row[]} */
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((row) => {
      depths.set(row, depth);
      return [row, ...below(row, depth + 1)];
    });
  return [...new Set([...waiting, ...below(undefined, 0), ...rows])];
}
