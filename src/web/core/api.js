// Reads from the sidecar. Addresses are relative, so that a proxy may serve the page below a path.

import { load, save } from "./storage.js";
import { state } from "./store.js";

export const TIMEOUT_MS = 20_000;

/** This is an answer from the sidecar. Any other error leaves open whether the request arrived. */
export class ApiError extends Error {
  /** @param {ErrorBody} error */
  constructor({ code, message, details }) {
    super(message);
    this.code = code;
    /** @type {Record<string, any>} */
    this.details = details;
  }
}

/**
 * @param {unknown} error
 * @param {ErrorBody["code"]} code
 */
export const hasCode = (error, code) => error instanceof ApiError && error.code === code;

/** @param {unknown} error */
export const describeError = (error) => (error instanceof ApiError ? error.message : "the sidecar cannot be reached");

/** @param {Response} response A failure that came from a proxy gives a `TypeError`, as a network failure does. */
export async function readError(response) {
  const error = (await response.json().catch(() => null))?.error;
  const isOurs = [error?.code, error?.message, error?.details?.reason].every((field) => typeof field === "string");
  return isOurs ? new ApiError(error) : new TypeError(`a proxy answered with ${response.status}`);
}

/**
 * @param {string} path
 * @param {Record<string, string>} params
 * @param {AbortSignal} signal
 * @returns {Promise<Response>}
 */
export async function request(path, params, signal) {
  const { credential } = state;
  const token = load(credential.name);
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  const response = await fetch(`v1/${path}?${new URLSearchParams(params)}`, { headers, signal });
  if (response.ok) return response;
  const error = await readError(response);
  if (!token || !hasCode(error, "unauthorized")) throw error;
  // Another tab may have saved a newer token meanwhile.
  if (load(credential.name) === token) {
    save(credential.name, credential.spare);
    credential.spare = null;
    credential.wasRefused = true;
  }
  // The retry is useful even without a token, since a bearer hides a t3code cookie that may still be good.
  return request(path, params, signal);
}

/**
 * @param {string} path
 * @param {Record<string, string>} params
 * @param {AbortSignal} [signal]
 */
export async function get(path, params, signal) {
  // Safari can combine two signals by itself only from version 17.4.
  const either = new AbortController();
  const abort = () => either.abort();
  const timer = setTimeout(abort, TIMEOUT_MS);
  signal?.addEventListener("abort", abort);
  if (signal?.aborted) abort();
  try {
    const response = await request(path, params, either.signal);
    return await response.json();
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}
