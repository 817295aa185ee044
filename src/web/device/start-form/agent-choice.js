// The fields of the Start form that choose an agent, a folder and a model, for a start that has no profile.

import { findRow } from "../../core/rows.js";
import { loadJson, save } from "../../core/storage.js";
import { h, setChildren } from "../../ui/dom.js";
import { state } from "../core/store.js";
import { LAST_CHOICE } from "../start/draft.js";

/** @typedef {import("schemas/profile.list.result").Root} StartChoices */

/** @param {string} folder Its own name comes first, because a phone cuts off the end. */
function folderLabel(folder) {
  const [, parent, name] = /^(.*[\\/])([^\\/]+)$/.exec(folder) ?? [];
  return name ? `${name} in ${parent}` : folder;
}

/** @type {(select: HTMLSelectElement, values: string[], chosen: unknown, label: (value: string) => string) => void} */
function fillSelect(select, values, chosen, label) {
  setChildren(select, ...values.map((value) => h("option", { value }, label(value))));
  select.value = values.find((value) => value === chosen) ?? values[0] ?? "";
}

/** @type {(text: string, field: Element) => Element} */
const labelled = (text, field) => h("label", "", h("span", "muted", text), field);

export class AgentChoice {
  #agent = h("select", { name: "agent" });
  #folder = h("select", { name: "folder" });
  #models = h("datalist", { id: "known-models" });
  #model = h("input", { name: "model", placeholder: "The agent's default", autocapitalize: "none", spellcheck: false });
  /** @type {Map<string, string>} A device can name a folder only by a conversation in it. */
  #rowIdsByFolder = new Map();
  element = h(
    "fieldset",
    "agent-choice",
    labelled("Agent", this.#agent),
    labelled("Folder", this.#folder),
    labelled("Model", this.#model),
    this.#models,
  );

  constructor() {
    this.#model.setAttribute("list", this.#models.id);
    this.#folder.addEventListener("change", () => this.#folder.setCustomValidity(""));
    this.#agent.addEventListener("change", () => {
      // One agent does not know another's names for models.
      this.#model.value = "";
      this.#suggestModels();
    });
  }

  /** @param {StartChoices} choices */
  fill({ agents, folders }) {
    const last = loadJson(LAST_CHOICE) ?? {};
    this.#rowIdsByFolder = new Map(folders.map(({ cwd, like }) => [cwd, like]));
    fillSelect(this.#agent, agents, last.agent, String);
    fillSelect(this.#folder, [...this.#rowIdsByFolder.keys()], last.folder, folderLabel);
    this.#folder.setCustomValidity("");
    this.#model.value = (this.#agent.value === last.agent && last.model) || "";
    this.#suggestModels();
  }

  /** Returns the parameters of `agent.run`, or null if the conversation that names the folder has left it. */
  submit() {
    const agent = this.#agent.value;
    const folder = this.#folder.value;
    const model = this.#model.value.trim() || undefined;
    const like = this.#rowIdsByFolder.get(folder) ?? "";
    const { cwd, worktree } = findRow(like) ?? {};
    // A conversation in its own worktree stands for the folder from which it was started.
    const isInWorktree = worktree && cwd?.startsWith(worktree.path);
    if (!isInWorktree && (cwd ?? folder) !== folder) {
      this.#folder.setCustomValidity("Its conversation has moved to another folder. Open this form again.");
      this.#folder.reportValidity();
      return null;
    }
    save(LAST_CHOICE, JSON.stringify({ agent, folder, model }));
    return { agent, model, like };
  }

  /** @param {boolean} isChosen */
  setChosen(isChosen) {
    this.element.hidden = !isChosen;
    this.element.disabled = !isChosen;
  }

  #suggestModels() {
    const rows = [...state.rows.values()].filter((row) => row.provider === this.#agent.value);
    const models = new Set(rows.flatMap((row) => row.model ?? []));
    setChildren(this.#models, ...[...models].map((value) => h("option", { value })));
  }
}
