// Building elements. Every string passes through `inert`, and none is ever parsed as HTML.

// eslint-disable-next-line no-control-regex
const ACTIVE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Turns control and bidi characters into visible stand-ins, as `inert` in src/model/text.rs does.
 * @param {string} text
 */
export function inert(text) {
  return text.replace(/\r\n|[\u2028\u2029]/g, "\n").replace(ACTIVE, standIn);
}

/** @param {string} character */
function standIn(character) {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20) return String.fromCharCode(0x2400 + code);
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** Whatever takes no room, or passes for a space or a line break. */
const UNSEEN = /(?![ \n])[\p{Cc}\p{White_Space}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/**
 * For text that a person must judge: every character shows, as with `verbatim` in src/model/text.rs.
 * @param {string} text
 */
export const verbatim = (text) => text.replace(UNSEEN, standIn);

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...Child} children
 */
export function h(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(typeof child === "string" ? inert(child) : child);
  return element;
}

/**
 * For the sidecar's own messages, which put commands in backticks.
 * @param {string} message
 */
export const withCode = (message) => message.split("`").map((part, index) => (index % 2 ? h("code", "", part) : part));

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
  const element = h("button", "", label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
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
 * Replaces only the children that differ, so that a selection in the others survives.
 * @param {Element} parent
 * @param {...(Element | false | null | undefined | "")} children
 */
export function fill(parent, ...children) {
  const old = [...parent.children];
  const wanted = children.filter((child) => child instanceof Element);
  arrange(
    parent,
    wanted.map((child, index) => (old[index]?.isEqualNode(child) ? old[index] : child)),
  );
}

/**
 * Makes `children` the content of `parent`, without touching those that are already in place.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    // If only `next` is out of place, it is the one to move, rather than all that follow it.
    if (child !== next && child === next?.nextElementSibling) next = child;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Elements that outlive a redraw, and with them the focus and whatever the reader has unfolded.
 * @template T
 */
export class Kept {
  /** @type {Map<string, T>} */
  #old = new Map();
  /** @type {Map<string, T>} */
  #used = new Map();

  /**
   * @param {string} key
   * @param {() => T} make
   */
  get(key, make) {
    const value = this.#used.get(key) ?? this.#old.get(key) ?? make();
    this.#used.set(key, value);
    return value;
  }

  /** Forgets whatever was not asked for since the last sweep. */
  sweep() {
    this.#old = this.#used;
    this.#used = new Map();
  }
}
