// Remembers a reader's choices, such as which files were viewed. Only hashes are stored, so no path is left behind.

import { idsOf } from "../core/rows.js";
import { load, onSavedByOtherTab, save } from "../core/storage.js";
import { notifyChange } from "../core/store.js";

const STORAGE_NAME = "changes.marks";
const MAX_MARKS = 5000;
/** Each render asks about every file, and the marks seldom change. */
const parsed = { text: "", marks: /** @type {Set<string>} */ (new Set()) };

onSavedByOtherTab(STORAGE_NAME, notifyChange);

/** @param {string} text The browser's own digests need HTTPS. */
function hash(text) {
  let a = 0x811c9dc5;
  let b = 0x1b873593;
  for (let at = 0; at < text.length; at++) {
    a = Math.imul(a ^ text.charCodeAt(at), 0x01000193);
    b = Math.imul(b ^ text.charCodeAt(at), 0x5bd1e995) ^ (b >>> 15);
  }
  return `${(a >>> 0).toString(36)}.${(b >>> 0).toString(36)}`;
}

function loadMarks() {
  const text = load(STORAGE_NAME) ?? "";
  if (text !== parsed.text) Object.assign(parsed, { text, marks: new Set(text.split(" ")) });
  return parsed.marks;
}

/** @type {(row: Row, name: string) => string[]} */
const keysOf = (row, name) => idsOf(row).map((id) => hash(`${id} ${name}`));

/** @type {(row: Row, name: string) => boolean} */
export const hasMark = (row, name) => keysOf(row, name).some((key) => loadMarks().has(key));

/** @type {(row: Row, name: string, isSet: boolean) => void} */
export function setMark(row, name, isSet) {
  const keys = keysOf(row, name);
  const others = [...loadMarks()].filter((key) => !keys.includes(key));
  save(STORAGE_NAME, (isSet ? [keys[0], ...others] : others).slice(0, MAX_MARKS).join(" "));
  notifyChange();
}
