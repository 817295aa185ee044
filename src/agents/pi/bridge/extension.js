// herdr-spyglass's bridge to one Pi or oh-my-pi terminal. Installed by `herdr-spyglass control enable`; edits are lost.
//
// It tells the sidecar what the session is doing, and makes the calls that the sidecar asks for. It decides nothing,
// and with no sidecar it only redials.

// The installer replaces this import, which must therefore stay on one line.
// prettier-ignore
import { HEARTBEAT_MS, SOCKET, SidecarLink, contextUsage, readImages, waitForEffect } from "../../../bridge/sidecar_link.js";

/** @typedef {{id: string, tool?: string, input?: unknown, title?: string, message?: string, options?: string[]}} Dialog */

/** @typedef {{text: string, hasImages: boolean}} WaitingPrompt */

/** A managed agent may load both an installed copy of this file and its own. The copy that has a bridge sets this. */
const ACTIVE_BRIDGE = Symbol.for(`herdr-spyglass ${SOCKET}`);
const shared = /** @type {Record<symbol, boolean>} */ (/** @type {unknown} */ (globalThis));
/** Not every kind of work ends with an event, so a busy session is asked this often. */
const BUSY_POLL_MS = 100;
const RATE_LIMIT = /\b429\b|rate.?limit/i;
/** After each of these the terminal may show another session. Only oh-my-pi sends the last two. */
const SESSION_EVENTS = ["session_start", "session_switch", "session_branch"];
/** The calls with which an extension opens a dialog. Each takes a title, and then its options or more text. */
const DIALOG_CALLS = ["select", "confirm", "input", "editor"];
/** Only a command's handler may begin a new session, so the bridge has a command of its own. */
const NEW_SESSION_COMMAND = "spyglass-new";
const NOTHING_TO_COMPACT = /^(Nothing to compact|Already compacted)/;
/** The agent reads the whole session to size its context, so it is asked only after these. */
const USAGE_EVENTS = ["turn_end", "agent_settled", "session_compact", "session_tree", "model_select"];
const ANSWER_EVENTS = ["message_update", "message_end"];
const ACTIVITY_EVENTS = [
  "before_agent_start",
  "agent_start",
  "agent_settled",
  "message_end",
  "model_select",
  "after_provider_response",
  "session_before_compact",
  "session_compact",
  "session_compact_failed",
  "ui_prompt_start",
  "ui_prompt_end",
  "tool_execution_start",
  "tool_execution_end",
  "tool_approval_requested",
  "tool_approval_resolved",
];

/** The bridge of one session, for as long as the terminal shows it. */
class Bridge {
  state = {
    /** Our own id for the running turn or compaction, since the agent has none. @type {string | null} */
    turn: null,
    /** When the last turn was interrupted, if it was. @type {{error: null, at: string} | null} */
    mishap: null,
    /** @type {import("../../../bridge/sidecar_link.js").Activity} */
    activity: null,
    background: false,
    foreground: true,
    /** @type {import("../../../bridge/sidecar_link.js").Usage | null} */
    usage: null,
  };
  /** Our own id for the model's next or unfinished message, since the agent has none. */
  messageId = crypto.randomUUID();
  /** The open dialogs, by their ids. @type {Map<string, Dialog>} */
  dialogs = new Map();
  /** The words of the dialog that an extension has opened last. @type {Omit<Dialog, "id">} */
  dialogWords = {};
  /** The tool calls of the model's newest message. @type {any[]} */
  toolCalls = [];
  /** The prompts that we have sent and that have not entered the conversation yet. @type {WaitingPrompt[]} */
  waitingPrompts = [];
  /** A compaction is work too, but the agent loses a prompt that is sent during one. */
  canSteer = false;
  /** The newest turn that was interrupted. @type {string | null} */
  aborted = null;
  /** @type {import("../../../bridge/sidecar_link.js").Settings | undefined} */
  settings;
  /** The models for which Pi has a key, by the name that we give each. @type {Map<string, any>} */
  models = new Map();
  /** @type {NodeJS.Timeout | undefined} */
  pollTimer;

  /**
   * @param {any} api
   * @param {any} context
   */
  constructor(api, context) {
    this.api = api;
    this.context = context;
    this.link = new SidecarLink({
      // The two agents can share a home, and so this file. Only oh-my-pi has background jobs.
      provider: context.getAsyncJobSnapshot ? "omp" : "pi",
      session: context.sessionManager.getSessionId(),
      state: () => ({ ...this.state, requests: [...this.dialogs.values()], settings: this.settings }),
      calls: this.calls,
    });
    if (!context.getAsyncJobSnapshot) {
      api.registerCommand(NEW_SESSION_COMMAND, {
        description: "Start a new session, as /new does; herdr-spyglass uses this",
        handler: (/** @type {string} */ _args, /** @type {any} */ command) => command.newSession(),
      });
    }
    this.readSettings();
    this.heartbeat = setInterval(() => {
      // No event says that a sign-in has added models.
      this.readSettings();
      this.refresh();
      this.link.sendHeartbeat();
    }, HEARTBEAT_MS);
    this.stopWatchingDialogs = this.watchDialogs();
    shared[ACTIVE_BRIDGE] = true;
    this.readUsage();
    this.refresh();
    this.link.dial();
  }

  close() {
    shared[ACTIVE_BRIDGE] = false;
    this.stopWatchingDialogs();
    clearInterval(this.heartbeat);
    clearTimeout(this.pollTimer);
    this.link.close();
  }

  /**
   * Pi's event has only a dialog's title, so the rest is read from the call, which goes on unchanged.
   * Returns a function that ends this.
   */
  watchDialogs() {
    // oh-my-pi sends no event for an extension's dialog.
    if (this.context.getAsyncJobSnapshot) return () => {};
    const { ui } = this.context;
    const restorers = DIALOG_CALLS.map((name) => {
      const original = ui[name];
      const watched = (/** @type {unknown[]} */ ...args) => {
        this.noteDialogWords(args[0], args[1]);
        return original.apply(ui, args);
      };
      Reflect.set(ui, name, watched);
      return () => ui[name] === watched && Reflect.set(ui, name, original);
    });
    return () => restorers.forEach((restore) => restore());
  }

  /**
   * @param {unknown} title
   * @param {unknown} detail
   */
  noteDialogWords(title, detail) {
    this.dialogWords = {
      title: typeof title === "string" ? title : undefined,
      message: typeof detail === "string" ? detail : undefined,
      options: Array.isArray(detail) ? detail.filter((option) => typeof option === "string") : undefined,
    };
    // A dialog that replaces an open one has no event of its own.
    if (this.dialogs.has("extension")) this.dialogs.set("extension", { id: crypto.randomUUID(), ...this.dialogWords });
  }

  /** oh-my-pi's calls for these acts differ from Pi's, so it is offered none. */
  readSettings() {
    const { context } = this;
    if (context.getAsyncJobSnapshot) return;
    /** @type {any[]} */
    const available = context.modelRegistry.getAvailable();
    // Transcripts name a model by its id alone, which is enough unless two providers have it.
    const nameOf = (/** @type {any} */ { id, provider }) =>
      available.some((other) => other.id === id && other.provider !== provider) ? `${provider}/${id}` : id;
    this.models = new Map(available.map((model) => [nameOf(model), model]));
    this.settings = {
      actions: available.length > 0 ? ["compact", "clear", "model"] : ["clear"],
      model: this.hasModel() ? nameOf(context.model) : null,
      models: [...this.models].map(([name, model]) => ({ name, description: model.provider })),
      mode: null,
      modes: [],
      skips_approvals: true,
    };
    if (context.model?.input?.includes("image")) this.settings.actions.push("attach_image");
  }

  /** After a compaction, the number of tokens is null until the model has answered again. */
  readUsage() {
    const usage = this.context.getContextUsage?.();
    this.state.usage = usage ? contextUsage(usage.tokens, usage.contextWindow) : null;
    this.link.report();
  }

  /**
   * Each block of text is an answer of its own. Only the end of the message says whether it was cut off.
   * @param {any} event
   */
  trackAnswer({ type, message, assistantMessageEvent: update }) {
    if (update?.type === "text_delta") {
      this.link.answer.append(`${this.messageId}.${update.contentIndex}`, update.delta);
    } else if (update?.type === "text_end") {
      this.link.answer.complete(`${this.messageId}.${update.contentIndex}`, update.content);
    } else if (type === "message_end" && message.role === "assistant") {
      this.link.answer.end(message.stopReason === "aborted" || message.stopReason === "error");
      this.messageId = crypto.randomUUID();
    }
  }

  /** Without a key for any provider, Pi has a placeholder for a model. */
  hasModel() {
    return (this.context.model?.provider ?? "unknown") !== "unknown";
  }

  /** Pi would abort a running turn for a compaction or a new session. */
  whyNotIdle() {
    if (this.link.isClosed) return "not_on_screen";
    this.refresh();
    if (this.dialogs.size > 0) return "blocked";
    return this.state.turn === null ? null : "working";
  }

  refresh() {
    const { state, context } = this;
    if (context.isIdle()) {
      state.turn = null;
      this.canSteer = false;
    } else {
      state.turn ??= crypto.randomUUID();
    }
    state.background = state.turn === null && context.getAsyncJobSnapshot?.()?.running.length > 0;
    clearTimeout(this.pollTimer);
    if (state.turn !== null || state.background) this.pollTimer = setTimeout(() => this.refresh(), BUSY_POLL_MS);
    this.link.report();
  }

  /** @param {any} event */
  handleEvent(event) {
    const { type, message } = event;
    if (type === "before_agent_start") {
      this.state.turn = crypto.randomUUID();
      this.state.mishap = null;
    } else if (type === "model_select") {
      this.readSettings();
    } else if (type === "agent_start") {
      this.canSteer = true;
    } else if (type === "message_end" && message.role === "user") {
      const entered = textOf(message);
      // Pi adds a note to the text for each image that it shrinks.
      const at = this.waitingPrompts.findIndex(({ text, hasImages }) =>
        hasImages ? entered.startsWith(text) : entered === text,
      );
      if (at >= 0) this.waitingPrompts.splice(at, 1);
    } else if (type === "message_end" && message.role === "assistant") {
      this.toolCalls = message.content.filter((/** @type {any} */ part) => part.type === "toolCall");
    }
    if (event.aborted || message?.stopReason === "aborted") {
      this.aborted = this.state.turn ?? this.aborted;
      this.state.mishap = { error: null, at: new Date().toISOString() };
    }
    this.trackActivity(event);
    this.trackDialog(event);
    this.refresh();
  }

  /**
   * No event announces a retry, but an agent that stays busy after a failed model call is waiting to try again.
   * @param {any} event
   */
  trackActivity({ type, message, status }) {
    if (type === "session_before_compact") {
      this.state.activity = "compacting";
    } else if (type === "message_end" && message.stopReason === "error") {
      this.state.activity = RATE_LIMIT.test(message.errorMessage ?? "") ? "rate_limited" : "retrying";
    } else if (type === "after_provider_response") {
      if (status < 400 && this.state.activity !== "compacting") this.state.activity = null;
    } else if (type !== "agent_start" && type !== "model_select") {
      this.state.activity = null;
    }
  }

  /**
   * Pi has only the dialogs of other extensions. oh-my-pi has approvals, and a tool that asks questions.
   * @param {any} event
   */
  trackDialog({ type, title, toolCallId, toolName }) {
    if (type === "ui_prompt_start") {
      const words = title === this.dialogWords.title ? this.dialogWords : { title };
      this.dialogs.set("extension", { id: crypto.randomUUID(), ...words });
    } else if (type === "ui_prompt_end") {
      this.dialogs.delete("extension");
    } else if (type === "tool_approval_requested" || (type === "tool_execution_start" && toolName === "ask")) {
      const input = this.toolCalls.find(({ id }) => id === toolCallId)?.arguments;
      this.dialogs.set(toolCallId, { id: toolCallId, tool: toolName, input });
    } else if (type === "tool_approval_resolved" || type === "tool_execution_end") {
      this.dialogs.delete(toolCallId);
    }
  }

  /** An interrupt makes Pi put the waiting prompts in front of the terminal's draft. Ours do not belong there. */
  abortAndKeepDraft() {
    const { ui } = this.context;
    const draft = ui.getEditorText();
    this.context.abort();
    const withPrompts = ui.getEditorText();
    if (withPrompts === draft) return;
    // Each prompt is matched between blank lines, so that ours cannot cut the end off one of the person's.
    let prompts = `\n\n${withPrompts.slice(0, withPrompts.length - draft.length).trim()}\n\n`;
    for (const { text } of this.waitingPrompts) prompts = prompts.replace(`\n\n${text.trim()}\n\n`, "\n\n");
    ui.setEditorText([prompts.trim(), draft].filter(Boolean).join("\n\n"));
  }

  /** @type {import("../../../bridge/sidecar_link.js").Calls} */
  calls = {
    prompt: async ({ text, steer, attachments = [] }) => {
      const images = await readImages(attachments);
      if (images === null) return "upload_gone";
      if (this.link.isClosed) return "not_on_screen";
      this.refresh();
      const isWorking = this.state.turn !== null;
      if (this.dialogs.size > 0) return "blocked";
      if (isWorking && !(steer && this.canSteer)) return "working";
      if (!this.hasModel()) return "no_model";
      // Prompts that an earlier turn never read are gone by now.
      if (!isWorking) this.waitingPrompts = [];
      const prompt = { text, hasImages: images.length > 0 };
      const parts = [
        { type: "text", text },
        ...images.map(({ mimeType, data }) => ({ type: "image", mimeType, data })),
      ];
      this.waitingPrompts.push(prompt);
      // This call returns nothing, and reports a failure only in the terminal.
      this.api.sendUserMessage(prompt.hasImages ? parts : text, isWorking ? { deliverAs: "steer" } : undefined);
      const hasEntered = () => !this.waitingPrompts.includes(prompt);
      const isQueued = () => isWorking && !this.link.isClosed && this.context.hasPendingMessages();
      if (!(await waitForEffect(() => hasEntered() || isQueued()))) return "unsure";
      return hasEntered() ? "applied" : "steering";
    },

    interrupt: async ({ turn }) => {
      if (this.link.isClosed) return "turn_over";
      this.refresh();
      if (this.state.turn !== turn) return "turn_over";
      // A dialog would stay open, and the turn would end only once it was answered.
      if (this.dialogs.size > 0) return "blocked";
      const { signal } = this.context;
      this.abortAndKeepDraft();
      const hasEnded = await waitForEffect(() => this.state.turn !== turn);
      // A tool may take long to stop, but Pi goes no further once its signal is aborted.
      return this.aborted === turn || (!hasEnded && signal?.aborted) ? "applied" : "unsure";
    },

    compact: async () => {
      const refusal = this.whyNotIdle();
      if (refusal) return refusal;
      if (!this.hasModel()) return "no_model";
      /** @type {string | undefined} */
      let result;
      this.context.compact({
        onComplete: () => (result = "applied"),
        onError: (/** @type {Error} */ { message }) =>
          (result = NOTHING_TO_COMPACT.test(message) ? "nothing_to_compact" : "not_changed"),
      });
      const hasBegun = await waitForEffect(() => result !== undefined || this.state.activity === "compacting");
      return result ?? (hasBegun ? "applied" : "unsure");
    },

    clear: async () => {
      const refusal = this.whyNotIdle();
      if (refusal) return refusal;
      // Pi would give the name of a command that it does not know to the model.
      const isOurs = (/** @type {{name: string}} */ { name }) => name === NEW_SESSION_COMMAND;
      if (!this.api.getCommands().some(isOurs)) return "not_changed";
      this.api.sendUserMessage(`/${NEW_SESSION_COMMAND}`, { expandPromptTemplates: true });
      // This bridge ends with its session, so only the sidecar can see the new one.
      return "unsure";
    },

    model: async ({ name }) => {
      const refusal = this.whyNotIdle();
      if (refusal) return refusal;
      const model = this.models.get(name);
      if (model) await this.api.setModel(model);
      this.readSettings();
      // The footer shows the new model only once something makes Pi draw it again.
      this.context.ui.setStatus("herdr-spyglass", undefined);
      return this.settings?.model === name ? "applied" : "not_changed";
    },
  };
}

/** @param {{content: string | {text?: string}[]}} message */
function textOf({ content }) {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

/** @param {any} api */
export default function (api) {
  /** @type {Bridge | undefined} */
  let bridge;
  const close = () => {
    bridge?.close();
    bridge = undefined;
  };
  for (const type of SESSION_EVENTS) {
    api.on(type, (/** @type {any} */ _event, /** @type {any} */ context) => {
      close();
      // Any other mode has no pane, and our timers would keep its process from ending.
      if (context.mode === "tui" && !shared[ACTIVE_BRIDGE]) bridge = new Bridge(api, context);
    });
  }
  api.on("session_shutdown", close);
  // A handler's result would change what the agent does, so these return none.
  for (const type of ANSWER_EVENTS) api.on(type, (/** @type {any} */ event) => void bridge?.trackAnswer(event));
  for (const type of ACTIVITY_EVENTS) api.on(type, (/** @type {any} */ event) => void bridge?.handleEvent(event));
  for (const type of USAGE_EVENTS) api.on(type, () => void bridge?.readUsage());
}
