// Taking a token from a link or from the form, and giving it up.

import { connect, signOut } from "./connection.js";
import { byId, setText } from "./dom.js";
import { amend } from "./route.js";
import { load, save } from "./settings.js";
import { store } from "./store.js";

const view = byId("sign-in", HTMLElement);
const input = byId("token", HTMLInputElement);
const problem = byId("sign-in-problem", HTMLElement);
const signOutButton = byId("sign-out", HTMLButtonElement);
let hadToken = load("token") !== null;

/** @param {string} token */
function keep(token) {
  hadToken = true;
  // Anything else cannot be sent in a header.
  if (/^[!-~]{1,4096}$/.test(token)) save("token", token);
}

/** Moves a token out of the address. Returns whether there was one. */
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  amend({});
  keep(token);
  return true;
}

export function drawSignIn() {
  view.hidden = store.link !== "signed_out";
  // A t3code cookie is not ours to remove.
  signOutButton.hidden = load("token") === null;
  const wasRefused = hadToken && !view.hidden && load("token") === null;
  setText(problem, wasRefused ? "That token was not accepted. It may have been rotated; ask for a new link." : "");
}

byId("sign-in-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  keep(input.value.trim().replace(/^.*#token=/, ""));
  input.value = "";
  setText(problem, "");
  connect();
});

signOutButton.addEventListener("click", () => {
  hadToken = false;
  save("token", null);
  signOut();
});

// Signing in or out in one tab holds for the others.
addEventListener("storage", (event) => {
  if (event.key === "spyglass.token") connect();
});
