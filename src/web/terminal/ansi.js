// Renders colours and styles (SGR), the only escape sequences that the sidecar lets through.

import { h } from "../ui/dom.js";

// eslint-disable-next-line no-control-regex
const SGR = /\x1b\[([\d;:]*)m/;
const BASIC_COLOURS = (
  "#1c2023 #f07178 #8fcb7b #e6c060 #6cb0f5 #c99bf0 #5fcfd0 #d4d8da " +
  "#7d868c #ff959b #aee59b #ffdc85 #94c8ff #ddb8ff #8be9ea #ffffff"
).split(" ");

/** @typedef {{ fg?: string, bg?: string, on: Set<number> }} Style `on` holds the codes 1 to 9 that apply. */

/** @param {number} index */
function indexedColour(index) {
  if (index < 16) return BASIC_COLOURS[index];
  if (index >= 232) return `rgb(${`${8 + (index - 232) * 10} `.repeat(3)})`;
  const levels = [36, 6, 1].map((unit) => Math.floor((index - 16) / unit) % 6);
  return `rgb(${levels.map((level) => (level ? 55 + level * 40 : 0)).join(" ")})`;
}

/**
 * Returns the colour after 38, 48 or 58. Without colons, its values are taken off the parameters that follow.
 * @param {number[]} subParams
 * @param {number[][]} rest
 */
function extendedColour(subParams, rest) {
  const [mode, ...values] = subParams.length > 0 ? subParams : rest.splice(0, rest[0]?.[0] === 2 ? 4 : 2).flat();
  if (mode === 5 && values[0] < 256) return indexedColour(values[0]);
  // The form with colons may name a colour space first.
  return mode === 2 && values.length >= 3 ? `rgb(${values.slice(-3).join(" ")})` : undefined;
}

/**
 * @param {Style} style
 * @param {string} sequence
 */
function applySequence(style, sequence) {
  const params = sequence.split(";").map((param) => param.split(":").map(Number));
  for (let param = params.shift(); param; param = params.shift()) {
    const [code, ...subParams] = param;
    if (code === 0) Object.assign(style, { fg: undefined, bg: undefined, on: new Set() });
    else if (code === 4 && subParams[0] === 0) style.on.delete(4);
    else if (code < 10) style.on.add(code);
    else if (code === 22) [1, 2].forEach((weight) => style.on.delete(weight));
    else if (code > 22 && code < 30) style.on.delete(code - 20);
    else if (code === 38) style.fg = extendedColour(subParams, params);
    else if (code === 48) style.bg = extendedColour(subParams, params);
    else if (code === 58) extendedColour(subParams, params);
    else if (code >= 30 && code <= 39) style.fg = code === 39 ? undefined : BASIC_COLOURS[code - 30];
    else if (code >= 40 && code <= 49) style.bg = code === 49 ? undefined : BASIC_COLOURS[code - 40];
    else if (code >= 90 && code <= 97) style.fg = BASIC_COLOURS[code - 82];
    else if (code >= 100 && code <= 107) style.bg = BASIC_COLOURS[code - 92];
  }
}

/**
 * @param {Style} style
 * @param {string} text
 */
function styledSpan({ fg, bg, on }, text) {
  const span = h("span", "", text);
  const [foreground, background] = on.has(7) ? [bg ?? "var(--screen)", fg ?? "var(--screen-ink)"] : [fg, bg];
  // The content security policy refuses style attributes, but allows setting properties.
  Object.assign(span.style, {
    color: on.has(8) ? "transparent" : (foreground ?? ""),
    backgroundColor: background ?? "",
    fontWeight: on.has(1) ? "bold" : "",
    opacity: on.has(2) ? "0.7" : "",
    fontStyle: on.has(3) ? "italic" : "",
    textDecoration: [on.has(4) && "underline", on.has(9) && "line-through"].filter(Boolean).join(" "),
  });
  return span;
}

/** @param {string} screen */
export function renderAnsi(screen) {
  /** @type {Style} */
  const style = { on: new Set() };
  const spans = document.createDocumentFragment();
  screen.split(SGR).forEach((part, index) => {
    if (index % 2) applySequence(style, part);
    else if (part) spans.append(styledSpan(style, part));
  });
  return spans;
}
