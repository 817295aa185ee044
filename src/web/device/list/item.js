// What a paired device adds to the page.

/** @import { Row } from "../../types.js" */
import { arrange, byId } from "../../ui/dom.js";
import { route } from "../../core/route.js";
import { slots } from "../../slots.js";
import { findRow, store } from "../../core/store.js";
import { actsOf, wentAmiss } from "../core/acts.js";
import { cardsOf, chooseTab, requestsView } from "../requests/cards.js";
import { KEY, mayAct } from "../core/api.js";
import { drawEntrance, takeLink } from "../core/presence.js";
import { drawNotices } from "./notices.js";
import { iconButton, onDemand, openSheet } from "../ui/controls.js";
import { receiptOf } from "../ui/receipt.js";
import { watchButtons } from "../ui/tap-guard.js";
import { depthOf, managedFacts, order } from "./order.js";
import { hasCard, trackRequests, waitsOf } from "../core/requests.js";

const tools = byId("tools", HTMLElement);
const start = iconButton("Start an agent", "M12 5v14M5 12h14", () => openSheet("start"));
const settings = iconButton("Settings", "M4 7h9m4 0h3M4 17h3m4 0h9M15 4v6M9 14v6", () => openSheet("settings"));
const dock = onDemand(() => import("../conversation/footer.js"));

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
