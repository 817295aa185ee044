// A dialog that rises from the bottom of a phone's screen.

import { button, h } from "../../ui/dom.js";
import { inert } from "../../ui/text.js";
import { iconButton } from "./controls.js";
import { tapGuard } from "./tap-guard.js";

/**
 * @param {string} title
 * @param {...HTMLElement} content
 */
export function showSheet(title, ...content) {
  const close = iconButton("Close", "M6 6l12 12M18 6L6 18", () => sheet.close());
  const header = h("header", "bar", h("h1", { tabIndex: -1, autofocus: true }, title), close);
  const sheet = h("dialog", { className: "sheet", ariaLabel: inert(title) }, header, h("div", "scroll", ...content));
  sheet.addEventListener("close", () => sheet.remove());
  sheet.addEventListener("mousedown", ({ target }) => {
    // Only the backdrop counts as the dialog itself.
    if (target === sheet) sheet.close();
  });
  document.body.appendChild(sheet).showModal();
  tapGuard.poll();
  return sheet;
}

/** @param {{ title: string, effect: string, label: string, action: () => void }} options */
export function askToConfirm({ title, effect, label, action }) {
  const keep = button("Keep it", "keep", () => sheet.close());
  const confirm = tapGuard.button(label, "danger confirm", () => {
    sheet.close();
    action();
  });
  const sheet = showSheet(title, h("p", "", effect), h("div", "choices", keep, confirm));
}
