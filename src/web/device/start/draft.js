// What has been typed into the Start form, which is kept across reloads until a start holds it.

import { findRow } from "../../core/rows.js";
import { loadJson, save } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { recallAct } from "../core/acts.js";
import { promptDrafts } from "../core/drafts.js";
import { state } from "../core/store.js";

/** @typedef {{ text: string, name: string }} StartDraft */

/** This has an empty name if the last start had no profile. */
export const LAST_PROFILE = "device.profile";
export const LAST_CHOICE = "device.agent-choice";
const TEXT_KEYS = ["start"];
const NAME_KEYS = ["start name"];

/** @returns {StartDraft} */
export const loadStartDraft = () => ({
  text: promptDrafts.load(TEXT_KEYS) ?? "",
  name: promptDrafts.load(NAME_KEYS) ?? "",
});

/** @param {StartDraft} draft */
export function saveStartDraft({ text, name }) {
  promptDrafts.save(TEXT_KEYS, text);
  promptDrafts.save(NAME_KEYS, name);
}

/** @type {(act: Act) => StartDraft} */
export const draftOf = ({ params }) => ({ text: params.text ?? "", name: params.name ?? "" });

/** @param {Act} act This is a start that has failed. It goes back into the form, after any text that is there. */
export function editStart(act) {
  const typed = loadStartDraft();
  const failed = draftOf(act);
  const texts = typed.text.includes(failed.text) ? [typed.text] : [typed.text, failed.text];
  saveStartDraft({ text: texts.filter(Boolean).join("\n\n"), name: typed.name || failed.name });
  const { profile, agent, model, like } = act.params;
  save(LAST_PROFILE, JSON.stringify(profile ?? ""));
  if (like) {
    const row = findRow(act.row) ?? findRow(like);
    // The form offers the folder from which a worktree was made, and not the worktree.
    const folder = row?.cwd && !row.worktree ? row.cwd : loadJson(LAST_CHOICE)?.folder;
    save(LAST_CHOICE, JSON.stringify({ agent, model, folder }));
  }
  recallAct(act);
  state.wantsStartForm = true;
  notifyChange();
}
