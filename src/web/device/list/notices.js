// Notices above the list say that another device has paired, that pushes are off, or that a start or an act has failed.

import { findRow } from "../../core/rows.js";
import { loadJson, save } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { button, byId, h, KeyedCache, setChildren } from "../../ui/dom.js";
import { ActBubbles, isPromptToEndedRow } from "../conversation/act-bubbles.js";
import { needsAttention } from "../core/acts.js";
import { FailedStarts, isDroppedStart } from "../start/failed-starts.js";
import { ReceiptLines } from "../ui/receipt.js";

/** @type {() => string[]} */
const loadDismissed = () => loadJson("device.dismissed") ?? [];

/**
 * @param {DeviceInfo["push"]} push
 * @param {boolean} isLost
 */
function describePush({ endpoint, last_refusal: refusal }, isLost) {
  const id = `push ${refusal?.at ?? endpoint ?? ""}`;
  if (isLost || (refusal && !endpoint)) return { id, text: "Notifications have stopped.", label: "Set up" };
  if (refusal) return { id, text: "The last notification did not go out.", label: "See why" };
  return endpoint ? null : { id, text: "Be told when an agent needs you.", label: "Set up" };
}

export class Notices {
  #element = h("div", "notices");
  /** @type {KeyedCache<HTMLElement>} */
  #tips = new KeyedCache();
  #receipts = new ReceiptLines();
  #promptsToEndedRows = new ActBubbles();
  #failedStarts = new FailedStarts();
  #openSettings;

  /** @param {() => void} openSettings */
  constructor(openSettings) {
    this.#openSettings = openSettings;
    byId("list").before(this.#element);
  }

  /** @param {DeviceState} state */
  render(state) {
    const { device, others = [], push } = state.deviceInfo ?? {};
    const newer = others.filter((other) => device && other.paired_at > device.paired_at);
    const paired = newer.map(({ device_id: id, name, role }) =>
      this.#tip({
        id,
        text: `“${name}” was paired, and can ${role === "control" ? "act" : "view"}.`,
        label: "Devices",
      }),
    );
    const pushNotice = push && describePush(push, state.isPushLost);
    const pushTip = pushNotice && this.#tip(pushNotice);
    const unsettled = state.connection === "connecting" ? [] : state.acts.filter(needsAttention);
    const prompts = this.#promptsToEndedRows.render(state, unsettled.filter(isPromptToEndedRow));
    const rowless = unsettled.filter((act) => !isPromptToEndedRow(act) && !isDroppedStart(act) && !findRow(act.row));
    const receipts = this.#receipts.render(state, rowless);
    setChildren(this.#element, ...paired, ...this.#failedStarts.render(state), ...prompts, ...receipts, pushTip);
    this.#tips.prune();
  }

  /** @param {{ id: string, text: string, label: string }} tip Once it is dismissed, its id is not shown again. */
  #tip({ id, text, label }) {
    if (loadDismissed().includes(id)) return null;
    return this.#tips.get(id, () => {
      const dismiss = button("Dismiss", "quiet dismiss", () => {
        save("device.dismissed", JSON.stringify([...loadDismissed(), id]));
        notifyChange();
      });
      return h(
        "div",
        "receipt tip",
        h("span", { role: "status" }, text),
        dismiss,
        button(label, "", this.#openSettings),
      );
    });
  }
}
