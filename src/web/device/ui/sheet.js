// A dialog that rises from the foot of a phone's screen.

import { h } from "../../ui/dom.js";
import { onChange, store } from "../../core/store.js";
import { iconButton, styledButton } from "./controls.js";
import { steadyButton, watchButtons } from "./tap-guard.js";
import { addStyles } from "../../styles.js";

await addStyles("device/ui/sheet.css");

/**
 * @param {string} title
 * @param {...HTMLElement} content
 */
export function showSheet(title, ...content) {
  const close = iconButton("Close", "M6 6l12 12M18 6L6 18", () => sheet.close());
  const heading = Object.assign(h("h1", "", title), { tabIndex: -1, autofocus: true });
  const sheet = h("dialog", "sheet", h("header", "bar", heading, close), h("div", "scroll", ...content));
  sheet.ariaLabel = title;
  sheet.addEventListener("close", () => sheet.remove());
  // Only the backdrop counts as the dialog itself.
  sheet.addEventListener("mousedown", ({ target }) => target === sheet && sheet.close());
  document.body.appendChild(sheet).showModal();
  watchButtons();
  return sheet;
}

/**
 * @param {string} title
 * @param {string} effect
 * @param {string} label
 * @param {() => void} action
 */
export function confirmSheet(title, effect, label, action) {
  const keep = styledButton("Keep it", "keep", () => sheet.close());
  const confirm = steadyButton(label, "danger confirm", () => {
    sheet.close();
    action();
  });
  const sheet = showSheet(title, h("p", "", effect), h("div", "choices", keep, confirm));
}

onChange(() => {
  if (store.link === "signed_out") for (const sheet of document.querySelectorAll("dialog")) sheet.close();
});
