// Text that has not been sent, kept across reloads.

import { recall, remember } from "../ui/controls.js";

const MAX_DRAFTS = 50;
const stored = () => recall("device.drafts", /** @type {string[][]} */ ([]));

/** @param {string[]} names What it belongs to, under each name that that has had. */
export const draftOf = (names) => stored().find(([name]) => names.includes(name))?.[1] ?? "";

/**
 * @param {string[]} names
 * @param {string} text
 */
export function keepDraft(names, text) {
  const others = stored().filter(([name]) => !names.includes(name));
  remember("device.drafts", text ? [[names[0], text], ...others].slice(0, MAX_DRAFTS) : others);
}
