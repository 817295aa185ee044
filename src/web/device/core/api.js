// Makes the calls that only a paired device may make.

import { hasCode, readError, TIMEOUT_MS } from "../../core/api.js";
import { connection } from "../../core/connection.js";
import { load, save } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { state } from "./store.js";

export const DEVICE_KEY = "device.key";

/**
 * @param {string} path
 * @param {object} params
 * @param {?string} key
 */
export async function post(path, params, key = load(DEVICE_KEY)) {
  const response = await fetch(`v1/${path}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify(params),
    signal: AbortSignal.timeout(TIMEOUT_MS),
    // A page that is being closed must still report that nobody is looking at it.
    keepalive: document.hidden,
  });
  if (response.ok) return response.json();
  const error = await readError(response);
  // The stream finds out whether this device is still paired.
  if (key && hasCode(error, "unauthorized")) connection.open();
  throw error;
}

/**
 * Calls a method that answers with this device's state, and stores that.
 * @param {string} method
 * @param {object} params
 */
export async function callDevice(method, params = {}) {
  const key = load(DEVICE_KEY);
  const info = await post(`device/${method}`, params);
  if (key !== load(DEVICE_KEY)) return;
  state.deviceInfo = info;
  save("device.state", JSON.stringify(info));
  notifyChange();
}
