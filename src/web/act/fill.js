// What a paired device adds to the page.

/** @import { Row } from "../types.js" */
import { arrange, byId } from "../dom.js";
import { route } from "../route.js";
import { slots } from "../slots.js";
import { findRow, store } from "../store.js";
import { actsOf, wentAmiss } from "./acts.js";
import { cardsOf, chooseTab, requestsView } from "./cards.js";
import { KEY, mayAct } from "./device.js";
import { drawEntrance, takeLink } from "./entrance.js";
import { drawNotices } from "./notices.js";
import { iconButton, onDemand, openSheet } from "./parts.js";
import { receiptOf } from "./receipt.js";
import { watchButtons } from "./steady.js";
import { depthOf, managedFacts, order } from "./tree.js";
import { hasCard, trackRequests, waitsOf } from "./waits.js";

const tools = byId("tools", HTMLElement);
const start = iconButton("Start an agent", "M12 5v14M5 12h14", () => openSheet("start"));
const settings = iconButton("Settings", "M4 7h9m4 0h3M4 17h3m4 0h9M15 4v6M9 14v6", () => openSheet("settings"));
const dock = onDemand(() => import("./dock.js"));

/**
 * @param {HTMLElement} item
 * @param {Row} row
 */
function drawItem(item, row) {
  const cards = cardsOf(row, "list");
  const receipts = actsOf(row).filter((act) => wentAmiss(act) && !hasCard(row, act));
  const below = [...cards, ...receipts.map((act) => receiptOf(act, "list"))];
  item.classList.toggle("asking", cards.length > 0);
  item.classList.toggle("child", depthOf(row) > 0);
  item.style.setProperty("--depth", String(depthOf(row)));
  arrange(item, [item.children[0], ...below]);
}

function afterDraw() {
  const { c: open, view } = route();
  start.hidden = !mayAct();
  drawNotices();
  if (open || dock.module) dock.get()?.drawDock(store.link === "signed_out" ? undefined : findRow(open), view);
  watchButtons();
}

slots.credential = KEY;
slots.signIn = { takeLink, draw: drawEntrance };
slots.hasPush = true;
slots.requestsView = requestsView;
slots.rowFacts = managedFacts;
slots.staysOnTop = (row) => waitsOf(row).length > 0;
slots.order = order;
slots.drawItem = drawItem;
slots.beforeDraw = () => {
  trackRequests();
  chooseTab();
};
slots.afterDraw = afterDraw;

tools.append(start, settings);
tools.hidden = false;
byId("nothing-open", HTMLElement).textContent = "Choose a conversation.";
