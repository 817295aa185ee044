// The menu beside a conversation's title compacts it, begins a new one, and switches its mode or model.

import { describeError } from "../../core/api.js";
import { findRow } from "../../core/rows.js";
import { notifyChange } from "../../core/store.js";
import { byId, h, KeyedCache, setChildren, setText } from "../../ui/dom.js";
import { sentence } from "../../ui/text.js";
import { performAct } from "../core/acts.js";
import { post } from "../core/api.js";
import { whyDisabled } from "../core/permissions.js";
import { iconButton } from "../ui/controls.js";
import { showSheet } from "../ui/sheet.js";
import { tapGuard } from "../ui/tap-guard.js";

const ACTIONS = /** @type {const} */ (["compact", "clear", "mode", "model"]);
const COMMANDS = /** @type {const} */ ([
  { action: "compact", label: "Compact", description: "The agent summarizes what was said, to free its context." },
  { action: "clear", label: "New conversation", description: "The agent starts afresh. This one stays readable." },
]);
const HEADINGS = { mode: "Mode", model: "Model" };
const THREE_DOTS = "M5 11a1 1 0 100 2 1 1 0 000-2M12 11a1 1 0 100 2 1 1 0 000-2M19 11a1 1 0 100 2 1 1 0 000-2";

/** @param {Row} row */
const offeredActions = (row) => ACTIONS.filter((action) => !whyDisabled(row, action));

/** It belongs to the conversation for which it was opened, so that a late tap cannot reach another. */
class MenuSheet {
  #content = h("div", "menu");
  #sheet = showSheet("This conversation", this.#content);
  /** @type {KeyedCache<HTMLElement>} */
  #elements = new KeyedCache();
  /** @type {{ key: string, choices?: Choices, problem?: string }} */
  #fetched = { key: "" };
  #id;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
  }

  /** @param {Row | undefined} row It is the conversation that is open now. */
  render(row) {
    if (!this.#sheet.open) return;
    const actions = row && findRow(this.#id) === row ? offeredActions(row) : [];
    if (!row || actions.length === 0) return this.#sheet.close();
    const commands = COMMANDS.filter(({ action }) => actions.includes(action));
    const settings = actions.filter((action) => action === "mode" || action === "model");
    if (settings.length > 0) this.#fetchChoices(row, settings);
    const isBusy = row.status !== "idle";
    setChildren(
      this.#content,
      ...commands.map((command) => this.#commandButton(command, isBusy)),
      commands.length > 0 && isBusy && this.#text("busy", "This needs the agent to be idle."),
      ...settings.flatMap((setting) => this.#choiceList(row, setting)),
    );
    this.#elements.prune();
  }

  /** @type {(row: Row, settings: string[]) => Promise<void>} The old list stays until the new one has come. */
  async #fetchChoices(row, settings) {
    const key = JSON.stringify([row.model, row.mode, settings]);
    if (key === this.#fetched.key) return;
    this.#fetched.key = key;
    let fetched;
    try {
      fetched = { key, choices: await post("control/conversation.choices", { target: this.#id }) };
    } catch (error) {
      fetched = { key, problem: sentence(describeError(error)) };
    }
    if (key === this.#fetched.key) this.#fetched = fetched;
    notifyChange();
  }

  /** @type {(command: (typeof COMMANDS)[number], isBusy: boolean) => Element} */
  #commandButton({ action, label, description }, isBusy) {
    const element = this.#button(action, { label, description }, () => this.#perform(`conversation.${action}`, {}));
    element.toggleAttribute("disabled", isBusy);
    return element;
  }

  /** @type {(row: Row, setting: "mode" | "model") => OptionalElement[]} */
  #choiceList(row, setting) {
    const heading = this.#elements.get(`heading ${setting}`, () => h("h2", "", HEADINGS[setting]));
    const { choices, problem } = this.#fetched;
    if (!choices) return [heading, this.#text(setting, problem ?? "Loading…")];
    const current = choices[setting] ?? row[setting];
    // Only a person at the machine may turn approvals off.
    const offered = choices[`${setting}s`].filter((choice) => !choice.skips_approvals);
    const buttons = offered.map(({ name, description }) => {
      const choose = () => this.#perform("conversation.configure", { [setting]: name });
      const element = this.#button(`set-${setting}`, { label: name, description }, choose);
      element.dataset.name = name;
      element.ariaPressed = String(name === current);
      return element;
    });
    const isUnlisted = current && offered.every(({ name }) => name !== current);
    const needsName = setting === "model" && offered.length === 0;
    return [
      heading,
      isUnlisted && this.#text(setting, `In use: ${current}`),
      ...buttons,
      needsName && this.#modelField(),
    ];
  }

  /** An agent on the user's own provider lists no models, and takes any name. */
  #modelField() {
    return this.#elements.get("model field", () => {
      const field = h("input", {
        placeholder: "A model's name",
        ariaLabel: "Model",
        autocapitalize: "off",
        spellcheck: false,
      });
      const choose = () => {
        const model = field.value.trim();
        if (model) this.#perform("conversation.configure", { model });
      };
      return h("div", "bar", field, tapGuard.button("Switch", "name-model", choose));
    });
  }

  /** @type {(kind: string, words: { label: string, description?: ?string }, action: () => void) => HTMLElement} */
  #button(kind, { label, description }, action) {
    return this.#elements.get(`${kind} ${label}`, () => {
      const element = tapGuard.button(label, kind, action);
      if (description) element.append(h("span", "muted", description));
      return element;
    });
  }

  /** @type {(key: string, text: string) => Element} */
  #text(key, text) {
    const element = this.#elements.get(`text ${key}`, () => h("p", "muted"));
    setText(element, text);
    return element;
  }

  /** @type {(method: string, params: ActParams) => void} The sheet closes, so that the receipt is in sight. */
  #perform(method, params) {
    this.#sheet.close();
    performAct(method, { target: this.#id, ...params });
  }
}

export class ConversationMenu {
  #button = iconButton("Conversation menu", THREE_DOTS, () => this.#open());
  /** @type {Row | undefined} */
  #row;
  /** @type {?MenuSheet} */
  #sheet = null;

  constructor() {
    this.#button.id = "open-menu";
    byId("title").after(this.#button);
  }

  /** @param {DeviceState} state */
  render({ route }) {
    this.#row = route.c ? findRow(route.c) : undefined;
    this.#button.hidden = !this.#row || offeredActions(this.#row).length === 0;
    this.#sheet?.render(this.#row);
  }

  #open() {
    if (!this.#row) return;
    this.#sheet = new MenuSheet(this.#row.id);
    notifyChange();
  }
}
