// Trades a pairing code for a key, and erases what the device has stored once the key is no longer good.

import { connection } from "../../core/connection.js";
import { load, save } from "../../core/storage.js";
import { saveActs } from "../core/acts.js";
import { DEVICE_KEY, post } from "../core/api.js";
import { carryOverPushSettings, dropSubscription } from "../core/push.js";
import { state } from "../core/store.js";

const STORED_PARTS = ["state", "drafts", "answers", "comments", "attachments", "dismissed", "profile", "push"];

/** @param {{ code: string, name: string }} params */
export async function pair(params) {
  const oldKey = load(DEVICE_KEY);
  const { key } = await post("pair", params, null);
  carryOverPushSettings();
  save("device.dismissed", null);
  save(DEVICE_KEY, key);
  // The old key would otherwise stay good, with nobody holding it.
  if (oldKey) post("device/device.unpair", {}, oldKey).catch(() => {});
  state.pairing.unpairedName = "";
  connection.open();
}

export function eraseIfUnpaired() {
  if (!state.deviceInfo || load(DEVICE_KEY) !== null) return;
  state.pairing.unpairedName = state.deviceInfo.device.name;
  state.deviceInfo = null;
  for (const part of STORED_PARTS) save(`device.${part}`, null);
  saveActs([]);
  dropSubscription();
}
