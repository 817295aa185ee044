// Above the list: another device has paired, notifications are off, or an act has no row to stand under.

import { arrange, byId, h, Kept } from "../../ui/dom.js";
import { changed, findRow, store } from "../../core/store.js";
import { allActs, wentAmiss } from "../core/acts.js";
import { self } from "../core/api.js";
import { openSheet, recall, remember, styledButton } from "../ui/controls.js";
import { receiptOf } from "../ui/receipt.js";

const element = h("div", "notices");
/** @type {Kept<HTMLElement>} */
const kept = new Kept();
byId("list", HTMLElement).before(element);

/**
 * @param {string} id Once dismissed, it does not come back.
 * @param {string} text
 * @param {string} label
 */
function notice(id, text, label) {
  const dismissed = () => recall("device.dismissed", /** @type {string[]} */ ([]));
  if (dismissed().includes(id)) return [];
  const dismiss = () => {
    remember("device.dismissed", [...dismissed(), id]);
    changed();
  };
  const make = () => {
    const open = styledButton(label, "", () => openSheet("settings"));
    const words = Object.assign(h("span", "", text), { role: "status" });
    return h("div", "receipt news", words, styledButton("Dismiss", "quiet dismiss", dismiss), open);
  };
  return [kept.get(id, make)];
}

export function drawNotices() {
  const { device, others = [], push } = self.state ?? {};
  const newer = others.filter((other) => device && other.paired_at > device.paired_at);
  const paired = newer.flatMap(({ device_id: id, name, role }) =>
    notice(id, `“${name}” was paired, and can ${role === "control" ? "act" : "view"}.`, "Devices"),
  );
  const refusedAt = push?.last_refusal?.at ?? "";
  const offer = refusedAt ? "Notifications have stopped." : "Be told when an agent needs you.";
  const off = push && !push.endpoint ? notice(`push ${refusedAt}`, offer, "Set up") : [];
  const doubts = allActs().filter((act) => wentAmiss(act) && !findRow(act.row));
  const receipts = store.link === "connecting" ? [] : doubts.map((act) => receiptOf(act, "notice"));
  arrange(element, [...paired, ...receipts, ...off]);
  kept.sweep();
}
