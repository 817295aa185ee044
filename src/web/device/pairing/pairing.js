// The pairing screen.

import { ApiError } from "../../core/api.js";
import { load } from "../../core/storage.js";
import { notifyChange } from "../../core/store.js";
import { button, byId, h, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { DEVICE_KEY } from "../core/api.js";
import { needsInstalling, suggestedName } from "../core/platform.js";
import { pair } from "./key.js";

const CODE_LENGTH = 8;
const LINKED_CODE = "spyglass.device.code";
const INSTALL_FIRST =
  "For notifications, first tap Share and Add to Home Screen. Then open that app and type the code there: it works only once.";
const WRONG_CODE =
  "That code is wrong or no longer good. A code works once, for ten minutes, and not after five wrong tries. Check it, or ask for a new one.";
const NO_REPLY = "No reply came. Try again; if the code is then refused, it was used up, so ask for a new one.";

/** @param {string} text This is a code in any spelling, or a whole link. */
function normalizeCode(text) {
  const plain = text.replace(/^.*#pair=/, "").replace(/[\s-]/g, "");
  return plain.length === CODE_LENGTH ? `${plain.slice(0, 4)}-${plain.slice(4)}`.toUpperCase() : text;
}

/** The code has been taken out of the address, so the tab keeps it for a reload. A browser may refuse that. */
const linkedCode = {
  load() {
    try {
      return sessionStorage.getItem(LINKED_CODE) ?? "";
    } catch {
      return "";
    }
  },
  /** @param {string} code */
  save(code) {
    try {
      sessionStorage.setItem(LINKED_CODE, code);
    } catch {
      // The code is still in its field.
    }
  },
};

export class Pairing {
  #code = h("input", {
    className: "code",
    placeholder: "ABCD-EFGH",
    required: true,
    autocomplete: "off",
    autocapitalize: "characters",
    spellcheck: false,
    onchange: () => (this.#code.value = normalizeCode(this.#code.value)),
  });
  #name = h("input", { className: "name", maxLength: 40 });
  #submit = h("button", "primary", "Pair this device");
  #problem = h("p", { className: "failure", role: "alert" });
  #cancel = button("Keep the present pairing", "quiet", () => this.#close());
  #status = h("p", "advice");
  #help = h(
    "div",
    "",
    h("p", "", "For a code, type this where herdr runs:"),
    h("pre", "", "herdr-spyglass pair --control"),
  );
  #element = h(
    "main",
    { id: "pairing", className: "form-screen", hidden: true },
    h("img", { src: "icon.svg", alt: "", width: 56, height: 56 }),
    h("h1", "", "Pair with Spyglass"),
    this.#status,
    this.#help,
    needsInstalling && h("p", "advice", INSTALL_FIRST),
    h(
      "form",
      { onsubmit: (event) => this.#handleSubmit(event) },
      h("label", "", "Code", this.#code),
      h("label", "", "This device's name", this.#name),
      this.#submit,
      this.#problem,
    ),
    this.#cancel,
  );
  #isOpenedByLink = false;

  constructor() {
    byId("app").before(this.#element);
    this.#fillIn(linkedCode.load());
  }

  /** @param {DeviceState} state */
  render({ connection, deviceInfo, pairing }) {
    this.#fillIn(pairing.linkedCode);
    pairing.linkedCode = "";
    const replacesPairing = this.#isOpenedByLink && load(DEVICE_KEY) !== null;
    let status = pairing.unpairedName && "This device is no longer paired. It can see and do nothing.";
    if (replacesPairing && deviceInfo) status = `Already paired as “${deviceInfo.device.name}”. This replaces that.`;
    setText(this.#status, status);
    // The default name gives way to whatever the user has typed.
    const name = deviceInfo?.device.name || pairing.unpairedName || suggestedName();
    if (this.#name.defaultValue !== name) this.#name.defaultValue = name;
    this.#element.hidden = connection !== "signed_out" && !this.#isOpenedByLink;
    this.#help.hidden = this.#isOpenedByLink;
    this.#cancel.hidden = !replacesPairing;
  }

  /** @param {string} code */
  #fillIn(code) {
    if (!code) return;
    this.#code.value = normalizeCode(code);
    this.#isOpenedByLink = true;
    setText(this.#problem, "");
    linkedCode.save(code);
  }

  #close() {
    linkedCode.save("");
    this.#isOpenedByLink = false;
    notifyChange();
  }

  /** @param {Event} event */
  async #handleSubmit(event) {
    event.preventDefault();
    this.#submit.disabled = true;
    setText(this.#problem, "");
    try {
      await pair({ code: normalizeCode(this.#code.value), name: this.#name.value.trim() || this.#name.defaultValue });
      this.#code.value = "";
      this.#close();
    } catch (error) {
      if (!(error instanceof ApiError)) setText(this.#problem, NO_REPLY);
      else setText(this.#problem, error.code === "unauthorized" ? WRONG_CODE : sentence(error.message));
    }
    this.#submit.disabled = false;
  }
}
