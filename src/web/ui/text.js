// Makes text safe to show, and shapes it.

// eslint-disable-next-line no-control-regex
const CONTROL_OR_BIDI = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
/** These characters take no room, or pass for a space or a line break. */
const INVISIBLE = /(?![ \n])[\p{Cc}\p{White_Space}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** @param {string} character */
function toSymbol(character) {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20) return String.fromCharCode(0x2400 + code);
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/** @param {string} text Its control and bidi characters become symbols, as with `inert` in src/model/text.rs. */
export const inert = (text) => text.replace(/\r\n|[\u2028\u2029]/g, "\n").replace(CONTROL_OR_BIDI, toSymbol);

/** @param {string} text A person must judge it, so every character shows, as with `verbatim` in src/model/text.rs. */
export const verbatim = (text) => text.replace(INVISIBLE, toSymbol);

/** @param {string} text */
export const verbatimLine = (text) => verbatim(text).replaceAll("\n", "↵");

/** @param {string} code Every character in it shows, except that a tab stays a tab. */
export const visibleCode = (code) => code.split("\t").map(verbatim).join("\t");

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capitalize(text).replace(/\.?$/, ".");

/** @param {(string | null | undefined | false)[]} parts */
export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string} line This Markdown was cut to one line, so a mark may have been left open. */
export function stripMarkdown(line) {
  const stripProse = (/** @type {string} */ prose) =>
    prose
      .replace(/(^| )#{1,6} /g, "$1")
      .replace(/(^|[ (])(\*{1,3}|~~)(?=[\p{L}\p{N}])(.*?)(?:\2|$)/gu, "$1$3")
      .replace(/^\*\*|\*\*$|(?<=[\p{L}\p{N}.:])\*\*/gu, "");
  const parts = line.replace(/\[([^\]]+)\]\(\S+\)/g, "$1").split(/`+/);
  return parts.map((part, index) => (index % 2 ? part : stripProse(part))).join("");
}
