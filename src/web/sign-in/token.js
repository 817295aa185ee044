// Takes a reader's token from a link or from the form.

import { connection } from "../core/connection.js";
import { linkParams, replaceRoute } from "../core/route.js";
import { load, save } from "../core/storage.js";
import { notifyChange, state } from "../core/store.js";

export const TOKEN = "token";
/** A header can carry nothing else. */
const VALID_TOKEN = /^[!-~]{1,4096}$/;

/** @param {string} token A link may be older than the saved token, so that one stays for as long as it works. */
export function signIn(token) {
  const isValid = VALID_TOKEN.test(token);
  state.credential.wasRefused = !isValid;
  if (isValid && load(TOKEN) === null) save(TOKEN, token);
  else if (isValid) state.credential.spare = token;
  connection.open();
  notifyChange();
}

export function signOut() {
  state.credential = { name: TOKEN, spare: null, wasRefused: false };
  state.hasSignedOut = true;
  connection.signOut();
}

export function takeTokenFromLink() {
  const token = linkParams().get("token");
  if (token === null) return;
  replaceRoute({});
  signIn(token);
}
