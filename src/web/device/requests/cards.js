// Where cards are shown: under a row, below the transcript, and on their own tab.

/** @import { Row, View } from "../../types.js" */
import { arrange, h } from "../../ui/dom.js";
import { amend, route } from "../../core/route.js";
import { findRow, store } from "../../core/store.js";
import { Card, isLong } from "./card.js";
import { toast } from "../ui/controls.js";
import { unsettle } from "../ui/tap-guard.js";
import { waitsOf } from "../core/requests.js";

let wanted = "";

/** @param {string} id The request that a notification was about. */
export const showRequest = (id) => (wanted = id);

/** One short request is best answered below what led to it. Others open on their own tab. */
export function chooseTab() {
  const { c, view, at } = route();
  const row = c && store.link === "live" && findRow(c);
  if (!row) return;
  if (wanted && !row.requests.some(({ id }) => id === wanted)) {
    if (row.availability === "live") toast("That request has already been settled.");
    wanted = "";
  }
  const [first, second] = row.requests;
  if (view || at || !first || second || isLong(first) || first.questions.length > 1) return;
  wanted = "";
  if (row.views.transcript.available) amend({ view: "transcript" });
}

/**
 * @param {Row} row
 * @param {"list" | "dock" | "tab"} place
 */
export function cardsOf(row, place) {
  const waits = waitsOf(row);
  return waits.map((wait, index) => {
    // One card serves the whole conversation, so that a form keeps its answers between tabs.
    const card = (wait.cards[place === "list" ? place : "open"] ??= new Card());
    return card.draw(row, wait, waits.length > 1 ? `${index + 1} of ${waits.length}` : "", place === "tab");
  });
}

/**
 * @param {HTMLElement} parent
 * @returns {View}
 */
export function requestsView(parent) {
  const list = h("div", "requests");
  parent.replaceChildren(list);
  return {
    update(row) {
      const cards = cardsOf(row, "tab");
      // The next request is read from its start, however far down the last one was answered.
      if (cards[0] !== list.firstElementChild) parent.scrollTop = 0;
      arrange(list, cards);
      if (store.link !== "live") return;
      const card = cards[waitsOf(row).findIndex((wait) => wait.request.id === wanted)];
      if (card) {
        card.scrollIntoView();
        unsettle(list);
      }
      wanted = "";
      // With nothing left to answer, show the agent going on.
      if (cards.length === 0) amend({ view: "transcript" });
    },
  };
}
