// Starting an agent from a profile, which is all that a device may start.

/** @import { Profile } from "../types.js" */
import { arrange, h, setText } from "../../ui/dom.js";
import { linkTo } from "../../core/route.js";
import { changed, onChange, store } from "../../core/store.js";
import { sentence } from "../../ui/labels.js";
import { allActs, forget, perform } from "../core/acts.js";
import { post, Refusal } from "../core/api.js";
import { draftOf, keepDraft } from "../core/drafts.js";
import { fitField, recall, remember, textField } from "../ui/controls.js";
import { receiptOf } from "../ui/receipt.js";
import { showSheet } from "../ui/sheet.js";

const DRAFT = ["start"];
const NO_PROFILE = "A device starts agents only from profiles, and there are none. Add one to config.toml:";
const EXAMPLE = '[[managed.profiles]]\nname = "api"\nagent = "copilot"\ncwd = "~/src/api"';

const choices = h("fieldset");
const text = Object.assign(textField("What should it do?"), { rows: 3 });
const name = Object.assign(h("input"), {
  placeholder: "Name (optional)",
  ariaLabel: "Name",
  pattern: "[a-z0-9_]{1,64}",
  title: "Small letters, digits and _",
  autocapitalize: "none",
});
const submit = h("button", "primary start", "Start");
const fields = h("fieldset", "fields", choices, text, name);
const outcome = h("div");
const form = h("form", "", fields, outcome, submit);
/** @type {?HTMLDialogElement} */
let sheet = null;
/** The start whose receipt this sheet waits for. */
let awaited = "";

/** A start in doubt holds the form, since a second one could be a second agent. */
const inDoubt = () => allActs().find((act) => act.method === "agent.run" && !act.row);

/**
 * @param {Profile} profile
 * @param {boolean} checked
 */
function option({ name, agent, cwd }, checked) {
  const input = Object.assign(h("input"), { type: "radio", name: "profile", value: name, checked });
  return h("label", "option", input, h("span", "", h("b", "", name), h("span", "muted", `${agent} in ${cwd}`)));
}

function draw() {
  if (!sheet?.open) return;
  const act = inDoubt();
  const started = allActs().find(({ id, row }) => id === awaited && row);
  if (started) {
    sheet.close();
    location.hash = linkTo({ c: started.row, view: "transcript", at: "" });
    return;
  }
  awaited = act?.id ?? "";
  fields.disabled = submit.hidden = Boolean(act) && act?.state !== "dropped";
  submit.disabled = store.link !== "live";
  arrange(outcome, act ? [receiptOf(act, "start")] : []);
}

export async function open() {
  if (sheet?.open) return;
  const body = h("div", "", h("p", "muted", "Loading…"));
  sheet = showSheet("Start an agent", body);
  awaited = "";
  try {
    /** @type {{ profiles: Profile[] }} */
    const { profiles } = await post("control/profile.list", {});
    if (profiles.length === 0) return arrange(body, [h("p", "", NO_PROFILE), h("pre", "", EXAMPLE)]);
    const last = profiles.find((profile) => profile.name === recall("device.profile", "")) ?? profiles[0];
    choices.replaceChildren(h("legend", "", "Profile"), ...profiles.map((it) => option(it, it === last)));
    text.value = inDoubt()?.params.text ?? draftOf(DRAFT);
    arrange(body, [form]);
    fitField(text);
    changed();
  } catch (error) {
    setText(body.children[0], error instanceof Refusal ? sentence(error.message) : "Spyglass cannot be reached.");
  }
}

text.addEventListener("input", () => keepDraft(DRAFT, text.value));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const earlier = inDoubt();
  if (earlier && earlier.state !== "dropped") return;
  if (earlier) forget(earlier);
  const profile = String(new FormData(form).get("profile"));
  remember("device.profile", profile);
  // From here on the act holds the text.
  keepDraft(DRAFT, "");
  awaited = perform("agent.run", { profile, text: text.value.trim() || undefined, name: name.value || undefined });
});
onChange(draw);
