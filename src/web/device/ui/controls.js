// Small pieces that the device's components share.

import { button, fill, h, setText, withCode } from "../../ui/dom.js";
import { load, save } from "../../core/storage.js";
import { changed } from "../../core/store.js";

const TOAST_MS = 3500;
const SHEETS = { start: () => import("../start/start.js"), settings: () => import("../settings/settings.js") };
const toastLine = document.body.appendChild(Object.assign(h("p", "toast"), { role: "status" }));
let toastTimer = 0;

/** @param {string} text Floats above the page for a moment, and so moves nothing. */
export function toast(text) {
  setText(toastLine, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(toastLine, ""), TOAST_MS);
}

/** A browser does not try a failed import again, and an installed app has no reload button. */
function loadFailed() {
  const reload = styledButton("Reload", "primary", () => location.reload());
  document.body.append(h("div", "toast bar", h("div", "", "Part of the page did not load."), reload));
}

/**
 * A module that is fetched when it is first wanted. The page is drawn again once it is there.
 * @template T
 * @param {() => Promise<T>} fetchIt
 */
export function onDemand(fetchIt) {
  /** @type {?Promise<void>} */
  let loading = null;
  const holder = {
    /** @type {?T} */
    module: null,
    get() {
      loading ??= fetchIt().then((module) => {
        holder.module = module;
        changed();
      }, loadFailed);
      return holder.module;
    },
  };
  return holder;
}

/** @param {keyof SHEETS} name */
export const openSheet = (name) => SHEETS[name]().then((sheet) => sheet.open(), loadFailed);

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} action
 */
export const styledButton = (label, className, action) =>
  Object.assign(button(label, action), { className, type: "button" });

/**
 * @param {string} label
 * @param {string} path Strokes on a grid of 24.
 * @param {() => void} action
 */
export function iconButton(label, path, action) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", path);
  const element = Object.assign(styledButton("", "icon", action), { ariaLabel: label, title: label });
  element.append(svg);
  return element;
}

/**
 * As `setText`, for words that may hold a command in backticks.
 * @param {Element} element
 * @param {string} text
 */
export const setWords = (element, text) => fill(element, text && h("span", "", ...withCode(text)));

/** @param {string} label */
export function textField(label) {
  const field = Object.assign(h("textarea"), { rows: 1, placeholder: label, ariaLabel: label });
  field.addEventListener("input", () => fitField(field));
  return field;
}

/** @param {HTMLTextAreaElement} field */
export function fitField(field) {
  field.style.height = "";
  if (field.value) field.style.height = `${field.scrollHeight + 2}px`;
}

/**
 * @param {HTMLTextAreaElement} field It may not be on the page yet, so its height is set a frame later.
 * @param {string} text
 */
export function restoreField(field, text) {
  field.value = text;
  requestAnimationFrame(() => field.offsetParent && fitField(field));
}

/**
 * @template T
 * @param {string} name
 * @param {T} fallback
 * @returns {T}
 */
export function recall(name, fallback) {
  try {
    return JSON.parse(load(name) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export const remember = (name, value) => save(name, JSON.stringify(value));
