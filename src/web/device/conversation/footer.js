// Below a conversation: its requests, what is on its way, Stop, and the composer.

/** @import { Row } from "../../types.js" */
import { arrange, byId, h, Kept, setText } from "../../ui/dom.js";
import { capital } from "../../ui/labels.js";
import { actsOf, perform } from "../core/acts.js";
import { cardsOf } from "../requests/cards.js";
import { Composer } from "./composer.js";
import { mayAct } from "../core/api.js";
import { familyOf } from "./managed.js";
import { obstacleTo } from "../core/permissions.js";
import { outgoingOf } from "./outgoing.js";
import { steadyButton } from "../ui/tap-guard.js";
import { addStyles } from "../../styles.js";
import { phaseOf } from "../list/order.js";

await addStyles("device/conversation/footer.css");

const dock = byId("dock", HTMLElement);
const tray = h("div", "tray scroll");
const doing = h("span");
const strip = h("div", "strip");
const closed = h("p", "muted hint");
/** @type {Kept<HTMLElement>} */
const stops = new Kept();
/** @type {?Composer} */
let composer = null;

/**
 * Each turn has a button of its own, so a late tap cannot stop the next one.
 * @param {Row} row
 */
function stopFor(row) {
  const turn = row.turn?.id;
  const isAsked = actsOf(row).some((act) => act.params.turn_id === turn && act.state !== "dropped");
  if (!turn || isAsked || obstacleTo(row, "interrupt")) return [];
  const stop = () => perform("turn.interrupt", { target: row.id, turn_id: turn });
  return [stops.get(`${row.id} ${turn}`, () => steadyButton("Stop", "stop", stop))];
}

/** @param {Row} row */
function stripFor(row) {
  const stop = stopFor(row);
  let words = row.phase === "queued" || row.phase === "starting" ? capital(phaseOf(row)) : "";
  if (row.status === "working") words = "Working";
  if (row.status === "blocked" && stop.length > 0) words = "Waiting for you";
  stops.sweep();
  setText(doing, words);
  doing.className = row.status === "blocked" ? "" : "busy";
  arrange(strip, [doing, ...stop]);
  return words || stop.length > 0 ? [strip] : [];
}

/**
 * @param {Row | undefined} row
 * @param {string} tab
 */
export function drawDock(row, tab) {
  dock.hidden = !row;
  if (!row) {
    composer = null;
    return arrange(dock, []);
  }
  if (!composer?.isFor(row)) composer = new Composer(row);
  const cards = tab === "transcript" ? cardsOf(row, "dock") : [];
  const family = tab === "details" ? familyOf(row) : [];
  const { firstElementChild: first, lastElementChild: last } = tray;
  arrange(tray, [...family, ...cards, ...outgoingOf(row, (text) => composer?.takeBack(text))]);
  const canTalk = mayAct() && row.status !== "ended";
  setText(closed, obstacleTo(row, "prompt"));
  arrange(dock, [tray, ...stripFor(row), canTalk ? composer.draw(row) : closed]);
  // A request is read from its start.
  if (cards.length > 0 && cards[0] !== first) tray.scrollTop = 0;
  if (cards.length === 0 && tray.lastElementChild !== last) tray.scrollTop = tray.scrollHeight;
}
