// Small controls that a device's screens share.

import { h, patchChildren, withCode } from "../../ui/dom.js";

/**
 * @param {string} label
 * @param {string} path This is an SVG path on a grid of 24.
 * @param {() => void} onclick
 */
export function iconButton(label, path, onclick) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", path);
  return h("button", { className: "icon", type: "button", ariaLabel: label, title: label, onclick }, svg);
}

/** @type {(element: Element, message: string) => void} The message may hold a command in backticks. */
export const setMessage = (element, message) => patchChildren(element, message && h("span", "", ...withCode(message)));

/** @param {HTMLTextAreaElement} field */
export function fitHeight(field) {
  field.style.height = "";
  if (field.value) field.style.height = `${field.scrollHeight + 2}px`;
}

/** @param {string} label */
export function textField(label, rows = 1) {
  const field = h("textarea", { rows, placeholder: label, ariaLabel: label });
  field.addEventListener("input", () => fitHeight(field));
  return field;
}

/**
 * @param {HTMLTextAreaElement} field It may not be on the page yet, so its height is set a frame later.
 * @param {string} text
 */
export function restoreField(field, text) {
  field.value = text;
  requestAnimationFrame(() => {
    if (field.offsetParent) fitHeight(field);
  });
}
