// The form that starts an agent from a profile, or in the folder of a listed conversation.

import { pushRoute } from "../../core/route.js";
import { loadJson, save } from "../../core/storage.js";
import { h, setChildren } from "../../ui/dom.js";
import { joinParts } from "../../ui/text.js";
import { findStartWithoutRow, forgetAct, performAct } from "../core/acts.js";
import { state } from "../core/store.js";
import { fitHeight, textField } from "../ui/controls.js";
import { ReceiptLines } from "../ui/receipt.js";
import { AgentChoice } from "./agent-choice.js";
import { draftOf, LAST_PROFILE, loadStartDraft, saveStartDraft } from "../start/draft.js";

const LAST_WORKTREE = "device.worktree";
const NO_AGENT = "No agent that herdr knows was found on the PATH of your login shell.";
const NO_FOLDER = "An agent starts in the folder of a listed conversation, and there is none yet.";
const ADD_PROFILE = "You can also add a profile to config.toml:";
const EXAMPLE = '[[managed.profiles]]\nname = "api"\nagent = "copilot"\ncwd = "~/src/api"';
/** @type {Record<string, string>} */
const PERMISSION_LABELS = { inherit: "with the agent's own approval setting", bypass: "skips approvals" };

/** @typedef {{ value: string, title: string, description: string }} StartOption */

/** @type {StartOption} A profile's name is never empty. */
const NO_PROFILE = { value: "", title: "No profile", description: "Choose an agent and a folder" };

/** @type {(profile: Profile) => StartOption} */
function describeProfile({ name, agent, cwd, model, permissions }) {
  const description = joinParts(`${agent} in ${cwd}`, model ?? "", PERMISSION_LABELS[permissions ?? ""] ?? "");
  return { value: name, title: name, description };
}

/** @type {(option: StartOption, checked: boolean) => Element} */
function radioButton({ value, title, description }, checked) {
  const input = h("input", { type: "radio", name: "profile", value, checked });
  return h("label", "option", input, h("span", "", h("b", "", title), h("span", "muted", description)));
}

export class StartForm {
  #profiles = h("fieldset");
  #choice = new AgentChoice();
  #prompt = textField("What should it do?", 3);
  #name = h("input", {
    placeholder: "Name (optional)",
    ariaLabel: "Name",
    pattern: "[A-Za-z0-9_][A-Za-z0-9_\\-]{0,63}",
    title: "Letters, digits, _ and -",
    autocapitalize: "none",
  });
  #worktree = h("input", { type: "checkbox", role: "switch", name: "worktree" });
  #worktreeOption = h("label", "option", this.#worktree, "In its own git worktree");
  #fields = h(
    "fieldset",
    "fields",
    this.#profiles,
    this.#choice.element,
    this.#worktreeOption,
    this.#prompt,
    this.#name,
  );
  #outcome = h("div");
  #submit = h("button", "primary start", "Start");
  #form = h("form", { onsubmit: (event) => this.#handleSubmit(event) }, this.#fields, this.#outcome, this.#submit);
  #receipts = new ReceiptLines();
  #awaitedActId = "";

  constructor() {
    this.#fields.addEventListener("input", () => this.#saveDraft());
  }

  /** @type {(body: Element, choices: import("./agent-choice.js").StartChoices) => void} */
  showIn(body, choices) {
    const { profiles, agents, folders } = choices;
    const canChoose = agents.length > 0 && folders.length > 0;
    const options = [...profiles.map(describeProfile), ...(canChoose ? [NO_PROFILE] : [])];
    if (options.length === 0) {
      const problem = agents.length === 0 ? NO_AGENT : NO_FOLDER;
      return setChildren(body, h("p", "", `${problem} ${ADD_PROFILE}`), h("pre", "", EXAMPLE));
    }
    const last = options.find(({ value }) => value === loadJson(LAST_PROFILE)) ?? options[0];
    setChildren(this.#profiles, h("legend", "", "Profile"), ...options.map((it) => radioButton(it, it === last)));
    this.#profiles.hidden = profiles.length === 0;
    this.#choice.fill(choices);
    this.#showProfile(last.value, profiles);
    this.#profiles.onchange = () => this.#showProfile(this.#chosenProfile(), profiles);
    this.#fillFields();
    this.#awaitedActId = "";
    setChildren(body, this.#form);
    fitHeight(this.#prompt);
  }

  /** @param {HTMLDialogElement} sheet It is closed once the agent has a row. */
  render(sheet) {
    if (!sheet.contains(this.#form)) return;
    const started = state.acts.find(({ id, row }) => id === this.#awaitedActId && row);
    if (started) {
      sheet.close();
      return pushRoute({ c: started.row, view: "transcript", at: "" });
    }
    const act = findStartWithoutRow();
    this.#awaitedActId = act?.id ?? "";
    // A start that may have happened locks the form, since a second one could be a second agent.
    const isLocked = act !== undefined && act.state !== "dropped";
    const wasLocked = this.#fields.disabled;
    this.#fields.disabled = isLocked;
    this.#submit.hidden = isLocked;
    this.#submit.disabled = state.connection !== "live";
    setChildren(this.#outcome, ...this.#receipts.render(state, act ? [act] : []));
    if (wasLocked && !isLocked) {
      // The start was refused or dismissed, so its text is a draft again.
      this.#saveDraft();
      this.#submit.scrollIntoView({ block: "nearest" });
    }
  }

  /** @type {(chosen: string, profiles: Profile[]) => void} */
  #showProfile(chosen, profiles) {
    this.#choice.setChosen(chosen === "");
    const profile = profiles.find(({ name }) => name === chosen);
    this.#worktree.checked = Boolean(profile ? profile.worktree : loadJson(LAST_WORKTREE));
  }

  /** What has been typed since a refusal wins over the text that was refused. */
  #fillFields() {
    const act = findStartWithoutRow();
    const typed = loadStartDraft();
    const showsAct = act && (act.state !== "dropped" || !(typed.text || typed.name));
    const { text, name } = showsAct ? draftOf(act) : typed;
    if (showsAct) this.#worktree.checked = Boolean(act.params.worktree);
    this.#prompt.value = text;
    this.#name.value = name;
    this.#fields.disabled = false;
  }

  #chosenProfile() {
    return String(new FormData(this.#form).get("profile"));
  }

  #saveDraft() {
    saveStartDraft({ text: this.#prompt.value, name: this.#name.value });
  }

  /** @param {Event} event */
  #handleSubmit(event) {
    event.preventDefault();
    const earlier = findStartWithoutRow();
    if (earlier && earlier.state !== "dropped") return;
    const profile = this.#chosenProfile();
    const choice = profile ? { profile } : this.#choice.submit();
    if (!choice) return;
    if (earlier) forgetAct(earlier);
    save(LAST_PROFILE, JSON.stringify(profile));
    const worktree = this.#worktree.checked;
    if (!profile) save(LAST_WORKTREE, JSON.stringify(worktree));
    // From here on the act holds the text.
    saveStartDraft({ text: "", name: "" });
    this.#fields.disabled = true;
    const text = this.#prompt.value.trim() || undefined;
    this.#awaitedActId = performAct("agent.run", { ...choice, worktree, text, name: this.#name.value || undefined });
  }
}
