// The sheet that starts an agent. Its form needs the sidecar's choices, so the form's code is fetched only after them.

import { ApiError } from "../../core/api.js";
import { OnDemand } from "../../core/on-demand.js";
import { notifyChange } from "../../core/store.js";
import { h, setChildren } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { post } from "../core/api.js";
import { state } from "../core/store.js";
import { showSheet } from "../ui/sheet.js";

const formModule = new OnDemand(() => import("../start-form/form.js"));

export class StartAgent {
  #body = h("div");
  /** @type {?HTMLDialogElement} */
  #sheet = null;
  /** @type {?import("../start-form/form.js").StartForm} */
  #form = null;
  /** @type {?import("../start-form/agent-choice.js").StartChoices} These have arrived, and are not shown yet. */
  #choices = null;
  /** @type {?number} A load failed at this count of snapshots, and is tried again once the page is back in contact. */
  #failedAt = null;

  open() {
    if (this.#sheet?.open) return;
    this.#body = h("div", "", h("p", "muted", "Loading…"));
    this.#sheet = showSheet("Start an agent", this.#body);
    this.#loadChoices(this.#body);
  }

  /** @param {Element} body The sheet may be closed, and opened with another body, before the answer comes. */
  async #loadChoices(body) {
    const { snapshotCount } = state;
    this.#failedAt = null;
    this.#choices = null;
    try {
      const choices = await post("control/profile.list", {});
      if (body.isConnected) this.#choices = choices;
      notifyChange();
    } catch (error) {
      const message = error instanceof ApiError ? sentence(error.message) : "Spyglass cannot be reached.";
      setChildren(body, h("p", "muted", message));
      if (body.isConnected) this.#failedAt = snapshotCount;
    }
  }

  render() {
    if (state.wantsStartForm) {
      state.wantsStartForm = false;
      this.open();
    }
    if (!this.#sheet?.open) return;
    if (this.#failedAt !== null && this.#failedAt !== state.snapshotCount) this.#loadChoices(this.#body);
    if (this.#choices) {
      const loaded = formModule.get();
      if (!loaded) return setChildren(this.#body, formModule.notice);
      this.#form ??= new loaded.StartForm();
      this.#form.showIn(this.#body, this.#choices);
      this.#choices = null;
    }
    this.#form?.render(this.#sheet);
  }
}
