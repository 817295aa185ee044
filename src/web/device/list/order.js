// Orders one group of a device's list: rows with cards come first, and each child agent is below its parent.

import { parentOf } from "../../core/rows.js";
import { state } from "../core/store.js";

/** @param {Row[]} rows */
export function arrangeRows(rows) {
  // A row that begins to wait goes below the others, and so moves no card that can be answered here.
  const waiting = [...state.trackedRequests.keys()].flatMap((id) => rows.find((row) => row.id === id) ?? []);
  const isElsewhere = (/** @type {Row} */ row) => Number(row.environment_id !== state.deviceInfo?.environment_id);
  waiting.sort((a, b) => isElsewhere(a) - isElsewhere(b));

  const open = new Set(rows.filter((row) => row.status !== "ended" && !waiting.includes(row)));
  /** @type {Map<Row | undefined, Row[]>} */
  const children = new Map();
  for (const row of open) {
    const parent = parentOf(row);
    const listedParent = parent && open.has(parent) ? parent : undefined;
    children.set(listedParent, [...(children.get(listedParent) ?? []), row]);
  }
  /** @type {(parent: Row | undefined, depth: number) => [Row, number][]} */
  const descendants = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((row) => [[row, depth], ...descendants(row, depth + 1)]);
  const depths = new Map(descendants(undefined, 0));
  return [...new Set([...waiting, ...depths.keys(), ...rows])].map((row) => ({ row, depth: depths.get(row) ?? 0 }));
}
