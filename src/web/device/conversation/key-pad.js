// The key pad stands under the terminal view. Each key names the screen that was in sight when it was tapped.

import { findRow } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { button, byId, h, setChildren } from "../../ui/dom.js";
import { actsOf, forgetAct, performAct } from "../core/acts.js";
import { mayAct } from "../core/permissions.js";
import { state } from "../core/store.js";
import { tapGuard } from "../ui/tap-guard.js";

/** These choose nothing, so they may be tapped in quick succession. */
const ARROWS = { left: "←", down: "↓", up: "↑", right: "→" };
const NAMED_KEYS = { esc: "Esc", tab: "Tab", space: "Space", y: "y", n: "n", enter: "Enter" };

/** @param {Row} row */
const pressesOf = (row) => actsOf(row).filter((act) => act.method === "keys.send");

/** @param {string} key */
function press(key) {
  const shown = state.shownScreen;
  const row = shown && findRow(shown.rowId);
  if (!shown || !row) return;
  pressesOf(row).forEach(forgetAct);
  performAct("keys.send", { target: row.id, key, screen: shown.digest });
}

/** @type {(key: string, label: string) => HTMLButtonElement} */
const guardedKey = (key, label) => tapGuard.button(label, `key-${key}`, () => press(key));

/** @type {(key: string, label: string) => HTMLButtonElement} */
const arrowKey = (key, label) =>
  Object.assign(
    button(label, `key-${key}`, () => press(key)),
    { ariaLabel: key },
  );

export class KeyPad {
  #rows = [
    h("div", "", ...[..."1234567890"].map((digit) => guardedKey(digit, digit))),
    h("div", "", ...Object.entries(NAMED_KEYS).map(([key, label]) => guardedKey(key, label))),
    h("div", "", ...Object.entries(ARROWS).map(([key, label]) => arrowKey(key, label))),
  ];
  #element = h("fieldset", { id: "key-pad", ariaLabel: "Keys for the agent's terminal", hidden: true });
  #digest = "";
  #wasSending = false;

  constructor() {
    byId("view").after(this.#element);
  }

  /** @param {DeviceState} state */
  render({ shownScreen, sendingActIds, connection }) {
    const row = shownScreen?.takesKeys && mayAct() ? findRow(shownScreen.rowId) : undefined;
    const isSending = Boolean(row && pressesOf(row).some((act) => sendingActIds.has(act.id)));
    this.#element.hidden = !row;
    this.#element.disabled = isSending || connection !== "live";
    setChildren(this.#element, ...(row ? this.#rows : []));
    // A tap that was meant for the screen before must not reach this one.
    if (shownScreen?.digest !== this.#digest) tapGuard.reset(this.#element);
    this.#digest = shownScreen?.digest ?? "";
    if (this.#wasSending && !isSending) {
      state.screenChanges += 1;
      notifyChange();
    }
    this.#wasSending = isSending;
  }
}
