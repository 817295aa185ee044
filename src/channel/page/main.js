// Starts the page, and draws it whenever the store or the address changes.

import { drawAttention } from "./attention.js";
import { refreshAges } from "./clock.js";
import { checkSilence, connect, wake, wantEnded } from "./connection.js";
import { drawConversation } from "./conversation.js";
import { byId, setText } from "./dom.js";
import { drawFilters, showsEnded } from "./filters.js";
import { drawList } from "./list.js";
import { amend, route } from "./route.js";
import { drawSearch } from "./search.js";
import { drawSignIn, takeTokenFromLink } from "./sign-in.js";
import { changed, onChange, store } from "./store.js";

function draw() {
  const now = route();
  const focused = document.activeElement;
  byId("app", HTMLElement).hidden = store.link === "signed_out";
  const lost = `Not connected: ${store.problem}. Nothing here is current. Trying again…`;
  setText(byId("banner", HTMLElement), store.link === "lost" ? lost : "");
  wantEnded(showsEnded(now));
  drawSignIn();
  drawAttention();
  drawFilters(now);
  drawList(now);
  drawSearch(now);
  // A row that moves to another place loses the focus.
  if (focused instanceof HTMLElement && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
  drawConversation(now);
}

onChange(draw);
addEventListener("hashchange", () => {
  if (takeTokenFromLink()) connect();
  changed();
});
addEventListener("online", wake);
document.addEventListener("visibilitychange", wake);
addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) return;
  if (event.key === "Escape") amend({ c: "", view: "", at: "" });
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("q", HTMLElement).focus();
  }
});
setInterval(() => {
  checkSilence();
  if (!document.hidden) refreshAges();
}, 1000);

takeTokenFromLink();
wantEnded(showsEnded(route()));
connect();
// A quick answer is drawn first, so the list does not flash before the sign-in view.
setTimeout(changed, 500);
