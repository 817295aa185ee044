// Uploads each file as soon as it is chosen. A draft keeps only an upload's id and name, so the bytes are held here.

import { ApiError, describeError, readError } from "../../core/api.js";
import { load } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { sentence } from "../../ui/text.js";
import { DEVICE_KEY } from "../core/api.js";
import { attachmentDrafts, attachmentsOf, randomId, saveAttachments } from "../core/drafts.js";
import { prepareFile, UnfitFile } from "./prepare.js";

/**
 * @typedef {object} Transfer
 * @property {"preparing" | "uploading" | "done" | "failed" | "unfit"} state Only a `failed` one can be tried again.
 * @property {AbortController} controller
 * @property {Promise<void>} [prepared]
 * @property {File} [file]
 * @property {string} [previewUrl]
 * @property {string} [problem]
 */

/** @type {Map<string, Transfer>} The keys are those of the drafts. */
export const transfers = new Map();

/** @type {(key: string, change: Partial<AttachmentDraft>) => void} The draft may have moved to another conversation. */
function updateDraft(key, change) {
  for (const owner of attachmentDrafts.keys()) {
    const drafts = attachmentDrafts.load([owner]) ?? [];
    if (!drafts.some((draft) => draft.key === key)) continue;
    const changed = drafts.map((draft) => (draft.key === key ? { ...draft, ...change } : draft));
    attachmentDrafts.save([owner], changed);
  }
}

/** @param {string} key */
export async function upload(key) {
  const transfer = transfers.get(key);
  if (!transfer?.file) return;
  transfer.state = "uploading";
  notifyChange();
  try {
    // A slow connection may need minutes, so only removing the file ends the wait.
    const response = await fetch(`v1/uploads?${new URLSearchParams({ name: transfer.file.name })}`, {
      method: "POST",
      headers: { authorization: `Bearer ${load(DEVICE_KEY)}`, "content-type": "application/octet-stream" },
      body: transfer.file,
      signal: transfer.controller.signal,
    });
    if (!response.ok) throw await readError(response);
    const { id, name, image } = await response.json();
    updateDraft(key, { id, name, image });
    transfer.state = "done";
  } catch (error) {
    transfer.state = error instanceof ApiError && error.code === "invalid_request" ? "unfit" : "failed";
    transfer.problem = `Not uploaded. ${sentence(describeError(error))}`;
  }
  notifyChange();
}

/** @type {(row: Row, transfer: Transfer, chosen: File) => Promise<void>} */
async function prepare(row, transfer, chosen) {
  try {
    const { file, isImage } = await prepareFile(chosen);
    if (!row.control.actions.includes(isImage ? "attach_image" : "attach_file")) {
      throw new UnfitFile(isImage ? "An image would not reach this agent's model." : "This agent cannot take a file.");
    }
    transfer.file = file;
    if (isImage) transfer.previewUrl = URL.createObjectURL(file);
  } catch (error) {
    transfer.state = "unfit";
    transfer.problem = error instanceof UnfitFile ? error.message : "The browser could not read it.";
    notifyChange();
  }
}

/** @type {(row: Row, file: File) => void} The draft is stored first, so that a reload cannot drop the file unseen. */
export function attach(row, file) {
  const key = randomId();
  /** @type {Transfer} */
  const transfer = { state: "preparing", controller: new AbortController() };
  const earlier = [...transfers.values()].map(({ prepared }) => prepared);
  transfers.set(key, transfer);
  saveAttachments(row, [...attachmentsOf(row), { key, name: file.name }]);
  // A decoded photo takes some 50 MB, so only one is decoded at a time.
  transfer.prepared = Promise.all(earlier).then(() => prepare(row, transfer, file));
  transfer.prepared.then(() => upload(key));
  notifyChange();
}

/** @type {(row: Row, key: string) => void} */
export function detach(row, key) {
  const others = attachmentsOf(row).filter((draft) => draft.key !== key);
  saveAttachments(row, others);
  notifyChange();
}

/** Stops the uploads, and frees the bytes, of files that no draft has any more. */
export function releaseUnusedTransfers() {
  const drafts = attachmentDrafts.keys().flatMap((owner) => attachmentDrafts.load([owner]) ?? []);
  for (const [key, { controller, previewUrl }] of transfers) {
    if (drafts.some((draft) => draft.key === key)) continue;
    controller.abort();
    if (previewUrl) URL.revokeObjectURL(previewUrl);
    transfers.delete(key);
  }
}
