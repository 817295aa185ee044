// Spending a code for a key, and forgetting everything once the key is no longer good.

import { connect } from "../../core/connection.js";
import { byId, h, setText } from "../../ui/dom.js";
import { load, save } from "../../core/storage.js";
import { changed, store } from "../../core/store.js";
import { sentence } from "../../ui/labels.js";
import { forgetActs } from "../core/acts.js";
import { KEY, post, Refusal, self } from "../core/api.js";
import { styledButton } from "../ui/controls.js";
import { needsInstalling, suggestedName } from "../core/platform.js";
import { dropSubscription } from "../core/push.js";
import { addStyles } from "../../styles.js";

await addStyles("device/pairing/pairing.css");

const CODE_LENGTH = 8;
const INSTALL_FIRST =
  "For notifications, first tap Share and Add to Home Screen. Then open that app and type the code there: it works only once.";
const WRONG_CODE = "That code is wrong, used or more than ten minutes old. Check it, or ask for a new one.";
const NO_REPLY = "No reply came. Try again; if the code is then refused, it was used up, so ask for a new one.";

const code = Object.assign(h("input", "code"), {
  placeholder: "ABCD-EFGH",
  required: true,
  autocomplete: "off",
  autocapitalize: "characters",
  spellcheck: false,
});
const name = Object.assign(h("input", "name"), { value: suggestedName(), required: true, maxLength: 40 });
const submit = h("button", "primary", "Pair this device");
const cancel = styledButton("Keep the present pairing", "quiet", () => setInvited(false));
const standing = h("p", "standing");
const how = h(
  "div",
  "",
  h("p", "", "For a code, type this where herdr runs:"),
  h("pre", "", "herdr-spyglass pair --control"),
);
const problem = Object.assign(h("p", "failure"), { role: "alert" });
const form = h("form", "", h("label", "", "Code", code), h("label", "", "This device's name", name), submit, problem);
const view = h(
  "main",
  "",
  Object.assign(h("img"), { src: "icon.svg", alt: "", width: 56, height: 56 }),
  h("h1", "", "Pair with Spyglass"),
  standing,
  how,
  needsInstalling && h("p", "advice", INSTALL_FIRST),
  form,
  cancel,
);
view.id = "pairing";
byId("app", HTMLElement).before(view);
let isInvited = false;
let wasUnpaired = false;

/** @param {boolean} value */
function setInvited(value) {
  isInvited = value;
  changed();
}

/** @param {string} text A code in any spelling, or a whole link. */
function tidy(text) {
  const plain = text.replace(/^.*#pair=/, "").replace(/[\s-]/g, "");
  return plain.length === CODE_LENGTH ? `${plain.slice(0, 4)}-${plain.slice(4)}`.toUpperCase() : text;
}

function forgetDevice() {
  self.state = null;
  for (const part of ["state", "drafts", "answers", "dismissed", "profile"]) save(`device.${part}`, null);
  forgetActs();
  dropSubscription();
}

async function pair() {
  const old = load(KEY);
  const { key } = await post("pair", { code: tidy(code.value), name: name.value.trim() }, null);
  save(KEY, key);
  // Or the old key would stay good, with nobody holding it.
  if (old) post("device/device.unpair", {}, old).catch(() => {});
  code.value = "";
  wasUnpaired = false;
  connect();
  setInvited(false);
}

/** @param {string} linked The code of a link that was just opened, or empty. */
export function drawPairing(linked) {
  if (linked) {
    code.value = tidy(linked);
    isInvited = true;
  }
  const isPaired = load(KEY) !== null;
  if (!isPaired && self.state) {
    wasUnpaired = true;
    name.value = self.state.device.name;
    forgetDevice();
  }
  view.hidden = store.link !== "signed_out" && !isInvited;
  how.hidden = isInvited;
  cancel.hidden = !isPaired || !isInvited;
  const present =
    isPaired && isInvited && self.state && `Already paired as “${self.state.device.name}”. This replaces that.`;
  setText(standing, present || (wasUnpaired ? "This device is no longer paired. It can see and do nothing." : ""));
}

code.addEventListener("change", () => (code.value = tidy(code.value)));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  submit.disabled = true;
  setText(problem, "");
  try {
    await pair();
  } catch (error) {
    if (error instanceof Refusal)
      setText(problem, error.code === "unauthorized" ? WRONG_CODE : sentence(error.message));
    else setText(problem, NO_REPLY);
  }
  submit.disabled = false;
});
