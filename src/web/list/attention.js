// Tells the user that an agent waits, in the tab's title and through a screen reader.

import { idsOf, isWaiting } from "../core/rows.js";
import { byId, setText } from "../ui/dom.js";
import { titleOf } from "../ui/labels.js";

export class Attention {
  /** @type {?Set<string>} The user knows that these rows are blocked. This is null until the first snapshot. */
  #announced = null;
  #onBlocked;

  /** @param {(row: Row) => void} [onBlocked] It is called for each row that has just become blocked. */
  constructor(onBlocked) {
    this.#onBlocked = onBlocked;
  }

  /** @param {State} state */
  render(state) {
    const rows = [...state.rows.values()];
    const blocked = rows.filter((row) => row.status === "blocked" || row.requests.length > 0);
    const waitingCount = rows.filter(isWaiting).length;
    const isLost = state.connection === "lost";
    // A question mark says that the count may be out of date.
    const count = `${waitingCount || ""}${isLost || blocked.length < waitingCount ? "?" : ""}`;
    const title = `${count && `(${count}) `}Spyglass${isLost ? ": not connected" : ""}`;
    if (document.title !== title) document.title = title;

    const announcer = byId("announcer");
    if (state.connection === "signed_out") setText(announcer, "");
    if (state.connection !== "live") return;
    const known = this.#announced;
    const fresh = known ? blocked.filter((row) => !idsOf(row).some((id) => known.has(id))) : [];
    // A row that is out of contact for a while is not announced again when it returns.
    const absent = rows.filter((row) => row.status === "unknown" && known?.has(row.id));
    this.#announced = new Set([...blocked, ...absent].map((row) => row.id));
    if (fresh.length > 0) setText(announcer, `Needs you: ${fresh.map(titleOf).join(", ")}`);
    else if (this.#announced.size !== known?.size) setText(announcer, "");
    for (const row of fresh) this.#onBlocked?.(row);
  }
}
