// Requests to the sidecar. Addresses are relative, so a proxy may serve the page below a path.

import { load, save } from "./storage.js";
import { slots } from "../slots.js";

const TIMEOUT_MS = 20_000;

export const tokens = {
  /** @type {?string} Takes the place of the saved token if that is refused. */
  spare: null,
  wasRefused: false,
};

/**
 * A link may be older than the token that is saved, so that one stays for as long as it works.
 * @param {string} token
 */
export function offerToken(token) {
  // Anything else cannot be sent in a header.
  tokens.wasRefused = !/^[!-~]{1,4096}$/.test(token);
  if (tokens.wasRefused) return;
  if (load(slots.credential) === null) save(slots.credential, token);
  else tokens.spare = token;
}

/** An answer from the sidecar, as opposed to a failure to reach it. */
export class ApiError extends Error {
  /** @param {{ code: string, message: string }} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export const hasCode = (error, code) => error instanceof ApiError && error.code === code;

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof ApiError ? error.message : "the sidecar cannot be reached");

/**
 * The sidecar's own error in a failed response. Throws for any other, such as a proxy's, which says nothing of our key.
 * @param {Response} response
 * @returns {Promise<{ code: string, message: string, details: Record<string, any> }>}
 */
export async function errorIn(response) {
  const error = (await response.json().catch(() => null))?.error;
  const isOurs = [error?.code, error?.message, error?.details?.reason].every((field) => typeof field === "string");
  if (!isOurs) throw new TypeError(`something other than the sidecar answered with ${response.status}`);
  return error;
}

/**
 * @param {string} path
 * @param {Record<string, string>} params
 * @param {AbortSignal} signal
 * @returns {Promise<Response>}
 */
export async function request(path, params, signal) {
  const token = load(slots.credential);
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  const response = await fetch(`v1/${path}?${new URLSearchParams(params)}`, { headers, signal });
  if (response.ok) return response;
  const error = await errorIn(response);
  if (error.code === "unauthorized" && token) {
    // A bearer hides a t3code cookie, which may still be good. Another tab may have saved a newer token.
    if (load(slots.credential) === token) {
      save(slots.credential, tokens.spare);
      tokens.spare = null;
      tokens.wasRefused = true;
    }
    return request(path, params, signal);
  }
  throw new ApiError(error);
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(path, params, signal) {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  return (await request(path, params, signal ? AbortSignal.any([signal, timeout]) : timeout)).json();
}
