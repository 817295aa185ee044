// This device: its calls to the sidecar, and what the sidecar says of it.

/** @import { DeviceState } from "../types.js" */
import { errorIn } from "../../core/api.js";
import { connect } from "../../core/connection.js";
import { load } from "../../core/storage.js";
import { changed } from "../../core/store.js";
import { recall, remember } from "../ui/controls.js";

export const KEY = "device.key";
/** An act waits up to 5 s for the agent, after any other act on that conversation. */
const TIMEOUT_MS = 20_000;

/** The sidecar's own answer. Any other failure leaves open whether the call arrived. */
export class Refusal extends Error {
  /** @param {{ code: string, message: string, details?: Record<string, any> }} error */
  constructor({ code, message, details = {} }) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/**
 * @param {string} path
 * @param {object} params
 * @param {?string} key
 */
export async function post(path, params, key = load(KEY)) {
  const response = await fetch(`v1/${path}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify(params),
    signal: AbortSignal.timeout(TIMEOUT_MS),
    // A page that is being closed must still say that it no longer looks.
    keepalive: document.hidden,
  });
  if (response.ok) return response.json();
  const error = await errorIn(response);
  // The stream finds out whether we are still paired.
  if (error.code === "unauthorized" && key) connect();
  throw new Refusal(error);
}

/** As last heard, so that the page is right from its first drawing. */
export const self = { state: recall("device.state", /** @type {?DeviceState} */ (null)) };

export const mayAct = () => self.state?.device.role === "control";

/**
 * @param {string} method
 * @param {object} params
 */
export async function callDevice(method, params = {}) {
  const key = load(KEY);
  const state = await post(`device/${method}`, params);
  if (key !== load(KEY)) return;
  self.state = state;
  remember("device.state", state);
  changed();
}
