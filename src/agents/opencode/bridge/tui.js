// herdr-spyglass's bridge to one OpenCode 2 terminal. Installed by `herdr-spyglass control enable`; edits are lost.
//
// It tells the sidecar which session the terminal shows and what that is doing, and makes the calls that the sidecar
// asks for. It decides nothing, and with no sidecar it only redials.
import { HEARTBEAT_MS, SidecarLink, contextUsage, readImages, waitForEffect } from "../../../bridge/sidecar_link.js";

/** @typedef {{id: string, sessionID: string, action?: string, directory?: string}} Dialog */

/** No event says that the terminal shows another session. */
const ROUTE_POLL_MS = 100;
const TURN_START_TIMEOUT_MS = 2000;
/** OpenCode files an MCP server's form under this id, and shows it in every session of that folder. */
const GLOBAL_SESSION = "global";
const RELEVANT_EVENTS =
  /^(permission\.|form\.|shell\.|session\.(execution\.|inbox\.delivered|tool\.called|(model|agent)\.selected))/;
/** The agent of OpenCode's that we call the mode `default`. */
const DEFAULT_AGENT = "build";
/** After each of these, the agent is no longer compacting or retrying. */
const ACTIVITY_ENDS =
  /^session\.(compaction\.(ended|failed)|execution\.|(text|reasoning|tool\.input)\.started|step\.ended)/;
/** The end of a text does not say whether it was cut off, but the event that follows it does. */
const ANSWER_ENDS = /^session\.((text|reasoning|tool\.input)\.started|step\.ended|execution\.succeeded)/;
const ANSWER_FAILURES = /^session\.(step\.failed|retry\.scheduled|execution\.(failed|interrupted))/;
const REQUEST_GONE_ERRORS = ["PermissionNotFoundError", "FormAlreadySettledError", "FormNotFoundError"];

/** The bridge of one session, for as long as the terminal shows it. */
class Bridge {
  state = {
    /** The id of the prompt that began the running turn. @type {string | null} */
    turn: null,
    /** How the last turn ended, if it did not end well. @type {{error: string | null, at: string} | null} */
    mishap: null,
    /** @type {import("../../../bridge/sidecar_link.js").Activity} */
    activity: null,
    background: false,
    foreground: true,
    /** Why this version of OpenCode cannot be controlled. @type {string | null} */
    unsupported: null,
    /** @type {Dialog[]} */
    requests: [],
    /** @type {import("../../../bridge/sidecar_link.js").Settings | undefined} */
    settings: undefined,
    /** @type {import("../../../bridge/sidecar_link.js").Usage | null} */
    usage: null,
  };
  /** Until then, a delta belongs to an answer that began before the terminal showed this session. */
  hasSeenTextStart = false;
  /** The models that are enabled, by the name that we give each. @type {Map<string, {id: string, providerID: string}>} */
  models = new Map();
  compactionsBegun = 0;
  /** Reads run one at a time, so that an old one never replaces a newer. */
  reading = Promise.resolve();
  onTurn = () => {};
  /** The turn that is being stopped. OpenCode's call names none, so a second could stop the next. @type {string | null} */
  stopping = null;

  /**
   * @param {any} context
   * @param {string} sessionID
   */
  constructor(context, sessionID) {
    this.context = context;
    this.client = context.client;
    this.sessionID = sessionID;
    this.link = new SidecarLink({
      provider: "opencode",
      session: sessionID,
      state: () => this.state,
      calls: this.calls,
      refresh: () => this.refresh(false),
    });
    this.stopListening = context.data.listen((/** @type {any} */ { details }) => this.handleEvent(details));
    this.heartbeat = setInterval(async () => {
      // A service that does not answer makes the bridge silent, so that its last state is not believed.
      if (await this.refresh(true)) this.link.sendHeartbeat();
    }, HEARTBEAT_MS);
    this.refresh(true).then(() => this.link.dial());
  }

  close() {
    this.stopListening();
    clearInterval(this.heartbeat);
    this.link.close();
  }

  /** The session and its subagents. @returns {string[]} */
  family() {
    return [...new Set([this.sessionID, ...this.context.data.session.family(this.sessionID)])];
  }

  /** Every terminal gets every session's events. @param {{type: string, data: any}} event */
  handleEvent({ type, data }) {
    if (data?.sessionID === this.sessionID) {
      this.followAnswer(type, data);
      this.followActivity(type, data);
    }
    if (!RELEVANT_EVENTS.test(type)) return;
    const sessionID = data.sessionID ?? data.form?.sessionID;
    if (sessionID && sessionID !== GLOBAL_SESSION && !this.family().includes(sessionID)) return;
    if (sessionID === this.sessionID) this.followTurn(type, data);
    this.refresh(false);
  }

  /**
   * @param {string} type
   * @param {any} data
   */
  followTurn(type, data) {
    const { state } = this;
    if (type === "session.inbox.delivered" && state.turn === null) {
      state.turn = data.inboxID;
      state.mishap = null;
      this.link.report();
      this.onTurn();
    } else if (type === "session.execution.succeeded") {
      state.turn = null;
    } else if (type === "session.execution.failed" || type === "session.execution.interrupted") {
      state.turn = null;
      state.mishap = { error: data.error ? String(data.error.message) : null, at: new Date().toISOString() };
    }
  }

  /**
   * @param {string} type
   * @param {any} data
   */
  followAnswer(type, data) {
    const { answer } = this.link;
    const id = `${data.assistantMessageID}.${data.ordinal}`;
    if (type === "session.text.delta") answer.append(id, data.delta, !this.hasSeenTextStart);
    else if (type === "session.text.ended") answer.complete(id, data.text);
    else if (ANSWER_ENDS.test(type)) answer.end(false);
    else if (ANSWER_FAILURES.test(type)) answer.end(true);
    if (type === "session.text.started") this.hasSeenTextStart = true;
  }

  /**
   * @param {string} type
   * @param {any} data
   */
  followActivity(type, data) {
    const { state } = this;
    const before = state.activity;
    if (type === "session.compaction.started") {
      state.activity = "compacting";
      this.compactionsBegun += 1;
    } else if (type === "session.retry.scheduled") {
      state.activity = data.error?.type === "provider.rate-limit" ? "rate_limited" : "retrying";
    } else if (ACTIVITY_ENDS.test(type)) {
      state.activity = null;
    }
    // The end of a turn is reported only once background work has been read.
    if (state.activity !== before && !RELEVANT_EVENTS.test(type)) this.link.report();
  }

  /**
   * Resolves to whether OpenCode answered.
   * @param {boolean} mayHaveMissed Whether the events of a turn's start or end may have been missed.
   */
  refresh(mayHaveMissed) {
    const read = this.reading.then(() => this.read(mayHaveMissed));
    const answered = read.then(
      () => true,
      (error) => {
        this.state.unsupported = `its API did not answer as expected (${error?.message ?? error})`;
        return false;
      },
    );
    this.reading = answered.then(() => this.link.report());
    return answered;
  }

  /** @param {boolean} mayHaveMissed */
  async read(mayHaveMissed) {
    const { state, client, sessionID } = this;
    const needed = [
      client.session.prompt,
      client.session.interrupt,
      client.permission.reply,
      client.session.form.reply,
    ];
    if (needed.some((call) => typeof call !== "function")) throw new Error("a call is missing");
    const turn = state.turn;
    const family = this.family();
    const lists = [...family.map((id) => this.dialogs(id)), this.globalForms()];
    const [active, ...dialogs] = await Promise.all([client.session.active(), ...lists]);
    if (mayHaveMissed && state.turn === turn) {
      state.turn = active[sessionID] ? (turn ?? crypto.randomUUID()) : null;
    }
    const isOurs = (/** @type {any} */ shell) =>
      shell.status === "running" && family.includes(shell.metadata.sessionID);
    const hasWork = family.some((id) => id !== sessionID && active[id]) || this.context.data.shell.list().some(isOurs);
    state.background = state.turn === null && hasWork;
    state.requests = dialogs.flat();
    state.unsupported = null;
    state.settings = await this.readSettings().catch(() => undefined);
    state.usage = await this.readUsage().catch(() => null);
  }

  /** This is the terminal's own figure: the tokens of the newest step, unless a compaction has followed it. */
  async readUsage() {
    const { session, location } = this.context.data;
    /** @type {any[]} */
    const messages = session.message.list(this.sessionID);
    const firstUndone = messages.findIndex(({ id }) => id === session.get(this.sessionID)?.revert?.messageID);
    const newestFirst = messages.slice(0, firstUndone < 0 ? undefined : firstUndone).reverse();
    const newest = newestFirst.find((message) =>
      message.type === "compaction" ? message.status === "completed" : tokensOf(message) > 0,
    );
    if (!newest) return null;
    if (newest.type === "compaction") return { context: null };
    const isItsModel = (/** @type {any} */ { id, providerID }) =>
      id === newest.model.id && providerID === newest.model.providerID;
    return contextUsage(tokensOf(newest), location.model.list(this.location())?.find(isItsModel)?.limit.context);
  }

  /**
   * The model and mode are those that a prompt of ours gets. The terminal keeps a choice of its own until its next
   * prompt. A plugin can neither read nor set its choice of mode, so no mode is offered.
   * @returns {Promise<import("../../../bridge/sidecar_link.js").Settings>}
   */
  async readSettings() {
    const { client, context, sessionID } = this;
    const { model, agent, location } = await client.session.get({ sessionID });
    /** @type {{id: string, providerID: string, enabled: boolean, capabilities?: {input: string[]}}[]} */
    const listed = context.data.location.model.list(location) ?? [];
    const enabled = listed.filter(({ enabled }) => enabled);
    // Transcripts name a model by its id alone, which is enough unless two providers have it.
    const nameOf = (/** @type {{id: string, providerID: string}} */ { id, providerID }) =>
      enabled.some((other) => other.id === id && other.providerID !== providerID) ? `${providerID}/${id}` : id;
    this.models = new Map(enabled.map((it) => [nameOf(it), { id: it.id, providerID: it.providerID }]));
    /** @type {import("../../../bridge/sidecar_link.js").Settings["actions"]} */
    const actions = [];
    if (client.session.compact) actions.push("compact");
    if (client.session.create && context.ui.router.navigate) actions.push("clear");
    if (client.session.switchModel && enabled.length > 0) actions.push("model");
    const current = enabled.find(({ id, providerID }) => id === model?.id && providerID === model.providerID);
    if (current?.capabilities?.input.some((kind) => kind.startsWith("image"))) actions.push("attach_image");
    return {
      actions,
      model: model ? nameOf(model) : null,
      models: [...this.models].map(([name, { providerID }]) => ({ name, description: providerID })),
      mode: agent === DEFAULT_AGENT ? "default" : (agent ?? null),
      modes: [],
      skips_approvals: false,
    };
  }

  async whyNotIdle() {
    const isWorking = Boolean((await this.client.session.active())[this.sessionID]);
    if (shownSession(this.context) !== this.sessionID) return "not_on_screen";
    if (this.state.requests.length > 0) return "blocked";
    return isWorking ? "working" : null;
  }

  /**
   * @param {string} sessionID
   * @returns {Promise<Dialog[]>}
   */
  async dialogs(sessionID) {
    const { permission, session, message } = this.client;
    const [approvals, forms] = await Promise.all([permission.list({ sessionID }), session.form.list({ sessionID })]);
    const newest = { sessionID, type: "assistant", order: "desc", limit: 2 };
    const steps = approvals.length > 0 ? (await message.list(newest)).data : [];
    const parts = steps.flatMap((/** @type {any} */ step) => step.content);
    return [...approvals, ...forms].map((dialog) => {
      const id = (dialog.source ?? dialog.metadata?.tool)?.id;
      const part = parts.find((/** @type {any} */ part) => part.type === "tool" && part.id === id);
      const input = typeof part?.state.input === "object" ? part.state.input : undefined;
      const call = id && { id, name: part?.name, input };
      return { ...dialog, subagent: sessionID !== this.sessionID, call, server: this.mcpServerOf(dialog) };
    });
  }

  /** @returns {{directory: string} | undefined} */
  location() {
    return this.context.data.session.get(this.sessionID)?.location;
  }

  /** @returns {Promise<Dialog[]>} */
  async globalForms() {
    const directory = this.location()?.directory;
    if (!directory) return [];
    const { data } = await this.client.form.list({ location: { directory } });
    const forms = data.filter((/** @type {Dialog} */ form) => form.sessionID === GLOBAL_SESSION);
    return forms.map((/** @type {Dialog} */ form) => ({ ...form, subagent: false, directory }));
  }

  /**
   * The permission for an MCP tool is named after its server, which the request does not name otherwise.
   * @param {{action?: string, metadata?: any}} dialog
   * @returns {string | undefined}
   */
  mcpServerOf({ action, metadata }) {
    if (!action || metadata?.input === undefined) return undefined;
    /** @type {{name: string}[]} */
    const servers = this.context.data.location?.mcp?.server?.list?.(this.location()) ?? [];
    const matches = servers.filter(({ name }) => action.startsWith(`${name.replace(/[^\w-]/g, "_")}_`));
    return matches.length === 1 ? matches[0].name : undefined;
  }

  /** @type {import("../../../bridge/sidecar_link.js").Calls} */
  calls = {
    prompt: async ({ text, steer, attachments = [] }) => {
      const { state, client, sessionID } = this;
      const images = await readImages(attachments);
      if (images === null) return "upload_gone";
      const files = images.map(({ name, mimeType, data }) => ({ name, uri: `data:${mimeType};base64,${data}` }));
      const isWorking = Boolean((await client.session.active())[sessionID]);
      if (shownSession(this.context) !== sessionID) return "not_on_screen";
      if (state.requests.length > 0) return "blocked";
      if (isWorking && !steer) return "working";
      const begun = new Promise((resolve) => {
        this.onTurn = () => resolve(null);
        setTimeout(resolve, TURN_START_TIMEOUT_MS);
      });
      await client.session.prompt({ sessionID, text, delivery: "steer", ...(files.length > 0 && { files }) });
      // Otherwise the session would seem idle just after it has taken the prompt.
      if (!isWorking) await begun;
      return isWorking ? "steering" : "applied";
    },

    interrupt: async ({ turn }) => {
      if (this.state.turn !== turn || this.stopping === turn) return "turn_over";
      let interrupted = false;
      this.stopping = turn;
      try {
        ({ interrupted } = await this.client.session.interrupt({ sessionID: this.sessionID }));
      } finally {
        if (!interrupted) this.stopping = null;
      }
      if (!interrupted) return "turn_over";
      // An approval's dialog would stay on screen.
      const { permission } = this.context.data.session;
      for (const id of this.family()) permission.invalidate(id);
      await Promise.allSettled(this.family().map((id) => permission.sync(id)));
      return "applied";
    },

    respond: async ({ request, answer }) => {
      const dialog = this.state.requests.find(({ id }) => id === request);
      if (!dialog) return "request_gone";
      const { permission, session } = this.client;
      const reply = { ...answer, sessionID: dialog.sessionID };
      // A form without a session is found only through its folder.
      const options = dialog.directory && { headers: { "x-opencode-directory": encodeURIComponent(dialog.directory) } };
      try {
        if (dialog.action) await permission.reply({ ...reply, requestID: request });
        else if (answer.answer) await session.form.reply({ ...reply, formID: request }, options);
        else await session.form.cancel({ ...reply, formID: request }, options);
      } catch (error) {
        if (REQUEST_GONE_ERRORS.includes(/** @type {any} */ (error)?._tag)) return "request_gone";
        throw error;
      }
      return "applied";
    },

    compact: async () => {
      const refusal = await this.whyNotIdle();
      if (refusal) return refusal;
      const earlier = this.compactionsBegun;
      await this.client.session.compact({ sessionID: this.sessionID });
      return (await waitForEffect(() => this.compactionsBegun > earlier)) ? "applied" : "unsure";
    },

    clear: async () => {
      const { client, context, sessionID } = this;
      const { location, agent, model } = await client.session.get({ sessionID });
      const refusal = await this.whyNotIdle();
      if (refusal) return refusal;
      // The terminal's own command shows its home screen, which has no session that a client could follow.
      const created = await client.session.create({ location, agent, model });
      context.ui.router.navigate({ type: "session", sessionID: created.id });
      // This bridge ends once its session has left the screen, so only the sidecar can see the new one.
      return "unsure";
    },

    model: async ({ name }) => {
      const refusal = await this.whyNotIdle();
      if (refusal) return refusal;
      const model = this.models.get(name);
      if (model) await this.client.session.switchModel({ sessionID: this.sessionID, model });
      return (await this.readSettings()).model === name ? "applied" : "not_changed";
    },
  };
}

/** @param {{type: string, tokens?: any}} message */
function tokensOf({ type, tokens }) {
  if (type !== "assistant" || !tokens) return 0;
  return tokens.input + tokens.output + tokens.reasoning + tokens.cache.read + tokens.cache.write;
}

/**
 * While the terminal shows a subagent, this is the session that started the subagent.
 * @param {any} context
 * @returns {string | undefined}
 */
function shownSession(context) {
  const route = context.ui.router.current();
  return route.type === "session" ? context.data.session.root(route.sessionID) : undefined;
}

export default {
  id: "herdr-spyglass",
  /** @param {any} context */
  setup(context) {
    // Without these calls, the bridge cannot tell which session is shown.
    if (!context.ui?.router?.current || !context.data?.session?.root || !context.data.listen) return undefined;
    /** @type {Bridge | undefined} */
    let bridge;
    const timer = setInterval(() => {
      const shown = shownSession(context);
      if (shown === bridge?.sessionID) return;
      bridge?.close();
      bridge = shown ? new Bridge(context, shown) : undefined;
    }, ROUTE_POLL_MS);
    return () => {
      clearInterval(timer);
      bridge?.close();
    };
  },
};
