// Starts the page, and draws it whenever the store or the address changes.

import { drawAttention } from "./list/attention.js";
import { refreshAges } from "./core/clock.js";
import { checkSilence, connect, wake, wantEnded } from "./core/connection.js";
import { closeConversation, drawConversation } from "./conversation/conversation.js";
import { byId, setText } from "./ui/dom.js";
import { drawFilters, showsEnded } from "./list/filters.js";
import { drawList } from "./list/list.js";
import { route } from "./core/route.js";
import { drawSearch } from "./search/search.js";
import { drawSignIn, takeTokenFromLink } from "./sign-in/sign-in.js";
import { slots } from "./slots.js";
import { changed, onChange, store } from "./core/store.js";

const signIn = slots.signIn ?? { takeLink: takeTokenFromLink, draw: drawSignIn };

function draw() {
  slots.beforeDraw?.();
  const now = route();
  const focused = document.activeElement;
  byId("app", HTMLElement).hidden = store.link === "signed_out";
  const lost = `Not connected: ${store.problem}. Nothing here is current. Trying again…`;
  setText(byId("banner", HTMLElement), store.link === "lost" ? lost : "");
  wantEnded(showsEnded(now));
  signIn.draw();
  drawAttention();
  drawFilters(now);
  drawList(now);
  drawSearch(now);
  // A row that moves to another place loses the focus.
  if (focused instanceof HTMLElement && focused !== document.body && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
  drawConversation(now);
  slots.afterDraw?.();
}

onChange(draw);
addEventListener("hashchange", () => {
  if (signIn.takeLink()) connect();
  changed();
});
addEventListener("online", wake);
document.addEventListener("visibilitychange", wake);
addEventListener("keydown", (event) => {
  if (event.target instanceof Element && event.target.closest("input, select, textarea, dialog")) return;
  if (event.key === "Escape") closeConversation();
  if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("q", HTMLElement).focus();
  }
});
setInterval(() => {
  checkSilence();
  if (!document.hidden) refreshAges();
}, 1000);

signIn.takeLink();
wantEnded(showsEnded(route()));
connect();
// A quick answer is drawn first, so the list does not flash before the sign-in view.
setTimeout(changed, 500);
