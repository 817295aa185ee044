// The fields of the Start form that choose an agent, a folder and a model, for a start that has no profile.

import { loadJson, save } from "../../core/storage.js";
import { h, setChildren } from "../../ui/dom.js";
import { state } from "../core/store.js";
import { LAST_CHOICE } from "./draft.js";

/** A device can name a folder only by a conversation in it. The newest come first. */
export function rowsWithFolder() {
  const own = [...state.rows.values()].filter((row) => row.environment_id === state.deviceInfo?.environment_id);
  return own.filter((row) => row.cwd).sort((a, b) => b.status_changed_at.localeCompare(a.status_changed_at));
}

/** @param {string} folder Its own name comes first, because a phone cuts off the end. */
function folderLabel(folder) {
  const [, parent, name] = /^(.*[\\/])([^\\/]+)$/.exec(folder) ?? [];
  return name ? `${name} in ${parent}` : folder;
}

/** @type {(select: HTMLSelectElement, values: string[], chosen: unknown, label?: (value: string) => string) => void} */
function fillSelect(select, values, chosen, label = (value) => value) {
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

  /** @param {string[]} agents */
  fill(agents) {
    const last = loadJson(LAST_CHOICE) ?? {};
    fillSelect(this.#agent, agents, last.agent);
    fillSelect(this.#folder, [...new Set(rowsWithFolder().map((row) => row.cwd ?? ""))], last.folder, folderLabel);
    this.#folder.setCustomValidity("");
    this.#model.value = (this.#agent.value === last.agent && last.model) || "";
    this.#suggestModels();
  }

  /** Returns the parameters of `agent.run`, or null if no conversation has the chosen folder any more. */
  submit() {
    const agent = this.#agent.value;
    const folder = this.#folder.value;
    const model = this.#model.value.trim() || undefined;
    // A conversation's folder can change, so it is looked up only now.
    const like = rowsWithFolder().find((row) => row.cwd === folder)?.id;
    if (!like) {
      this.#folder.setCustomValidity("No listed conversation is in this folder any more. Choose another.");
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
    const rows = rowsWithFolder().filter((row) => row.provider === this.#agent.value);
    const models = new Set(rows.flatMap((row) => row.model ?? []));
    setChildren(this.#models, ...[...models].map((value) => h("option", { value })));
  }
}
