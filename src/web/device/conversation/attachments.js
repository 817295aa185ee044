// Connects the composer to the tray of attachments, which is loaded when it is first needed.

import { OnDemand } from "../../core/on-demand.js";
import { notifyChange } from "../../core/store.js";
import { attachmentsOf } from "../core/drafts.js";
import { iconButton } from "../ui/controls.js";

const trayModule = new OnDemand(() => import("../attachments/tray.js"), "device/attachments/tray.css");

export class Attachments {
  button = iconButton("Attach", "M12 5v14M5 12h14", () => {
    this.#offersSources = !this.#offersSources;
    notifyChange();
  });
  #offersSources = false;
  /** @type {File[]} These were pasted, and the tray has not taken them yet. */
  #pasted = [];
  /** @type {?import("../attachments/tray.js").Tray} */
  #tray = null;

  /** @param {HTMLElement} field */
  constructor(field) {
    field.addEventListener("paste", (event) => {
      const { files, types } = event.clipboardData ?? new DataTransfer();
      // An office program puts a picture of the copied text beside the text.
      if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.#pasted.push(...files);
      notifyChange();
    });
  }

  /** @param {Row} row A prompt must not go without one of its files. */
  areUploaded(row) {
    return this.#pasted.length === 0 && attachmentsOf(row).every(({ id }) => id);
  }

  /** @param {Row} row */
  render(row) {
    this.button.hidden = !row.control.actions.some((action) => action.startsWith("attach_"));
    const offersSources = this.#offersSources && !this.button.hidden;
    this.button.ariaExpanded = String(offersSources);
    if (!this.#tray && !offersSources && this.#pasted.length + attachmentsOf(row).length === 0) return null;
    const loaded = trayModule.get();
    if (!loaded) return trayModule.notice;
    this.#tray ??= new loaded.Tray(row, () => (this.#offersSources = false));
    return this.#tray.render(row, { offersSources, pasted: this.#pasted.splice(0) });
  }
}
