// Builds and updates elements. Every string passes through `inert`, and none is ever parsed as HTML.

import { inert } from "./text.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] A string is the class name.
 * @param {...(OptionalElement | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  if (properties) Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) {
    if (child) element.append(typeof child === "string" ? inert(child) : child);
  }
  return element;
}

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} onclick
 */
export const button = (label, className, onclick) => h("button", { className, type: "button", onclick }, label);

/** @param {string} message The sidecar's messages put commands in backticks. */
export const withCode = (message) => message.split("`").map((part, index) => (index % 2 ? h("code", "", part) : part));

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {T} */ (element);
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Leaves equal text alone, so that a screen reader does not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  const safe = inert(text);
  if (element.textContent !== safe) element.textContent = safe;
}

/**
 * Gives `parent` exactly these children. Those that are already in place are not touched, and so keep the focus.
 * @param {Element} parent
 * @param {...OptionalElement} children
 */
export function setChildren(parent, ...children) {
  const wanted = new Set(children.filter((child) => child instanceof Element));
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of wanted) {
    // If only `next` is out of place, it is the one to move, rather than all that follow it.
    if (child !== next && child === next?.nextElementSibling) next = child;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Takes newly built children, but keeps each old one that is equal, so that a selection in it survives.
 * @param {Element} parent
 * @param {...OptionalElement} children
 */
export function patchChildren(parent, ...children) {
  const old = [...parent.children];
  const wanted = children.filter((child) => child instanceof Element);
  setChildren(parent, ...wanted.map((child, index) => (old[index]?.isEqualNode(child) ? old[index] : child)));
}

/**
 * Keeps child components from one render to the next, and with them the focus and whatever the reader has unfolded.
 * @template T
 */
export class KeyedCache {
  /** @type {Map<string, T>} */
  #old = new Map();
  /** @type {Map<string, T>} */
  #used = new Map();

  /**
   * @param {string} key
   * @param {() => T} create
   */
  get(key, create) {
    const value = this.#used.get(key) ?? this.#old.get(key) ?? create();
    this.#used.set(key, value);
    return value;
  }

  /** Drops whatever was not asked for since the last call. */
  prune() {
    this.#old = this.#used;
    this.#used = new Map();
  }
}
