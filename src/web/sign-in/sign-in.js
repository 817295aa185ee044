// The sign-in screen, and the button that leads back to it.

import { connection } from "../core/connection.js";
import { load, onSavedByOtherTab, save } from "../core/storage.js";
import { byId, setText } from "../ui/dom.js";
import { signIn, signOut, TOKEN } from "./token.js";

/** @param {State} state */
function describeProgress({ connectionProblem, credential, hasSignedOut }) {
  if (load(TOKEN) !== null && connection.isTrying) {
    return connectionProblem ? `Not signed in yet: ${connectionProblem}. Trying again…` : "Signing in…";
  }
  if (credential.wasRefused) return "That token was not accepted. It may have been rotated; ask for a new link.";
  return hasSignedOut ? "You are signed out." : "";
}

export class SignIn {
  constructor() {
    const input = byId("token", HTMLInputElement);
    byId("sign-in-form").addEventListener("submit", (event) => {
      event.preventDefault();
      signIn(input.value.trim().replace(/^.*#token=/, ""));
      input.value = "";
    });
    byId("sign-out").addEventListener("click", () => {
      save(TOKEN, null);
      signOut();
    });
    // Signing in or out in one tab holds for the others, whether or not the sidecar can be reached.
    onSavedByOtherTab(TOKEN, (token) => {
      if (token === null) signOut();
      // Without a token there may still be a t3code cookie.
      connection.open();
    });
  }

  /** @param {State} state */
  render(state) {
    const isSignedOut = state.connection === "signed_out";
    byId("sign-in").hidden = !isSignedOut;
    // A t3code cookie is not ours to remove.
    byId("sign-out").hidden = load(TOKEN) === null;
    setText(byId("sign-in-problem"), isSignedOut ? describeProgress(state) : "");
  }
}
