// Taking a token from a link or from the form, and giving it up.

import { offerToken, tokens } from "../core/api.js";
import { connect, isTrying, signOut } from "../core/connection.js";
import { byId, setText } from "../ui/dom.js";
import { amend } from "../core/route.js";
import { load, save } from "../core/storage.js";
import { changed, store } from "../core/store.js";

const view = byId("sign-in", HTMLElement);
const input = byId("token", HTMLInputElement);
const problem = byId("sign-in-problem", HTMLElement);
const signOutButton = byId("sign-out", HTMLButtonElement);
let hasSignedOut = false;

/** Moves a token out of the address. Returns whether there was one. */
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  amend({});
  offerToken(token);
  return true;
}

function progress() {
  if (load("token") !== null && isTrying()) {
    return store.problem ? `Not signed in yet: ${store.problem}. Trying again…` : "Signing in…";
  }
  if (tokens.wasRefused) return "That token was not accepted. It may have been rotated; ask for a new link.";
  return hasSignedOut ? "You are signed out." : "";
}

export function drawSignIn() {
  view.hidden = store.link !== "signed_out";
  // A t3code cookie is not ours to remove.
  signOutButton.hidden = load("token") === null;
  setText(problem, view.hidden ? "" : progress());
}

function leave() {
  hasSignedOut = true;
  tokens.wasRefused = false;
  tokens.spare = null;
  signOut();
}

byId("sign-in-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  offerToken(input.value.trim().replace(/^.*#token=/, ""));
  input.value = "";
  connect();
  changed();
});

signOutButton.addEventListener("click", () => {
  save("token", null);
  leave();
});

// Signing in or out in one tab holds for the others, whether or not the sidecar can be reached.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== "spyglass.token") return;
  if (newValue === null) leave();
  // Without a token there may still be a t3code cookie.
  connect();
});
