// herdr-spyglass's bridge to one Copilot CLI session. Installed by `herdr-spyglass control enable`; edits are lost.
//
// It tells the sidecar what the session is doing, and makes the calls that the sidecar asks for. It decides nothing,
// and with no sidecar it only redials.
import { joinSession } from "@github/copilot-sdk/extension";
import { HEARTBEAT_MS, SidecarLink, contextUsage, readImages, waitForEffect } from "../../../bridge/sidecar_link.js";

/** @typedef {{type: string, id: string, timestamp: string, agentId?: string, data: any, arguments?: any}} SessionEvent */

const TASKS_DEBOUNCE_MS = 100;
const MOVED_TO_BACKGROUND = /^<command with shellId: (\S+) moved to background/;
const DIALOGS = [
  "permission",
  "elicitation",
  "user_input",
  "exit_plan_mode",
  "auto_mode_switch",
  "session_limits_exhausted",
];
/**
 * The first waits for another extension. The second is sent whether or not a dialog opens, so it is left to the screen.
 * Any other request, even of a new kind, is taken to wait for a person.
 */
const UNREPORTED = ["external_tool", "sampling"];
/** Copilot's name for the mode that we call `default`. */
const DEFAULT_MODE = "interactive";
/** None of them skips approvals, which have a switch of their own. */
const MODES = [
  { name: "default", description: "Works on each prompt, and then waits" },
  { name: "plan", description: "Makes a plan before it changes anything" },
  { name: "autopilot", description: "Works on until the task is done, and is denied whatever needs an approval" },
];
const SETTINGS_EVENTS = ["session.model_change", "session.mode_changed", "session.permissions_changed"];
/** After each of these, an answer that is still open gets no message. */
const ANSWER_FAILURES = ["abort", "session.error", "assistant.turn_retry"];
/** With nothing to compact, Copilot begins a compaction and gives it up within this time. */
const EMPTY_COMPACTION_MS = 150;
/** A prompt that has begun no turn by then is taken to have failed. */
const TURN_START_TIMEOUT_MS = 5000;
/** After this error Copilot never reports that it is idle, and fails every prompt until it is restarted. */
const FATAL_ERROR = "session event delivery failed";

// Only an extension with a handler may answer. "no-result" leaves each request open, in the terminal too.
const session = await joinSession({ streaming: true, onPermissionRequest: () => ({ kind: "no-result" }) });
const { rpc, connection } = session;

/** The open dialogs, by Copilot's id for each. @type {Map<string, SessionEvent>} */
const requests = new Map();
/** The arguments of each `ask_user` call whose dialog has yet to open. @type {Map<string, unknown>} */
const questionArguments = new Map();
const state = {
  /** The id of the event that began the running turn. @type {string | null} */
  turn: null,
  /** How the last turn ended, if it did not end well. @type {{error: string | null, at: string} | null} */
  mishap: null,
  background: false,
  /** @type {boolean | null} */
  foreground: null,
  /** Copilot has had the `FATAL_ERROR`, and no turn has begun since. */
  broken: false,
  /** Why this version of Copilot cannot be controlled. @type {string | null} */
  unsupported: null,
  /** @type {import("../../../bridge/sidecar_link.js").Usage | null} */
  usage: null,
};
/** @type {Omit<import("../../../bridge/sidecar_link.js").Settings, "actions">} */
const settings = { model: null, models: [], mode: null, modes: MODES, skips_approvals: false };
let readingSettings = Promise.resolve();
/** Until then, an empty list of models does not mean that Copilot has none. */
let hasListedModels = false;
/** The models of which Copilot says that they read no images. @type {(string | null)[]} */
let textOnlyModels = [];
/** The newest compaction, even if it has ended. @type {{hadNothingToDo: boolean} | null} */
let lastCompaction = null;
/** The turn that is being stopped. Copilot's call names none, so a second could stop the next. @type {string | null} */
let stopping = null;
/** The newest turn that was aborted. @type {string | null} */
let aborted = null;
/** The compaction under way. Outside a turn it is reported as one. @type {{id: string, isManual: boolean} | null} */
let compaction = null;
/** Why the model call is being tried again. @type {import("../../../bridge/sidecar_link.js").Activity} */
let retry = null;
/** Our prompt whose turn has yet to begin. Copilot would queue a second, which an interrupt loses. @type {object | null} */
let startingPrompt = null;
/** A prompt of ours waits to enter the turn. */
let isSteering = false;
/** The turn's commands that Copilot has moved to the background to let a prompt of ours in. @type {string[]} */
let movedShells = [];
/** Until then, a delta may belong to an answer that began before this process did. */
let hasSeenStepStart = false;

/** @param {SessionEvent} event */
function trackDialog(event) {
  const [dialog, step] = event.type.split(".");
  const { requestId, toolCallId, resolvedByHook } = event.data ?? {};
  if (step === "completed") return requests.delete(requestId);
  if (step !== "requested" || UNREPORTED.includes(dialog) || !requestId || resolvedByHook) return false;
  requests.set(requestId, { ...event, arguments: questionArguments.get(toolCallId) });
  questionArguments.delete(toolCallId);
  return true;
}

/** A request of an unknown kind may have no event for its end, and must not block the session for good. */
function dropUnknownDialogs() {
  for (const [id, event] of requests) {
    if (!DIALOGS.includes(event.type.split(".")[0])) requests.delete(id);
  }
}

/**
 * Follows compactions, retries, and the commands that steering moves to the background.
 * @param {SessionEvent} event
 */
function trackActivity({ type, id, data }) {
  if (type === "session.compaction_start") {
    compaction = { id, isManual: data.trigger === "manual" };
    lastCompaction = { hadNothingToDo: false };
  } else if (type === "session.compaction_complete") {
    if (lastCompaction) lastCompaction.hadNothingToDo = data.outcomeReason === "nothing_to_compact";
    compaction = null;
    flushLog().catch(() => {});
  } else if (type === "model.call_failure" && data.source === "top_level") {
    // The event for a retry comes only once the wait before it is over.
    if (data.statusCode === 429) retry = "rate_limited";
    else retry = data.statusCode < 500 ? null : "retrying";
  } else if (type === "assistant.turn_end" || (type === "model.call_finished" && data.outcome === "success")) {
    retry = null;
  } else if (type === "tool.execution_complete" && isSteering) {
    const shell = MOVED_TO_BACKGROUND.exec(data.result?.content ?? "")?.[1];
    if (shell) movedShells.push(shell);
    return;
  } else {
    return;
  }
  link.report();
}

/**
 * Follows the answer that is being written, and the size of the context.
 * @param {SessionEvent} event
 */
function trackAnswer({ type, data }) {
  // Earlier versions mark a subagent's text only in this way.
  if (data?.parentToolCallId) return;
  if (type === "assistant.message_delta") {
    link.answer.append(data.messageId, data.deltaContent, !hasSeenStepStart);
  } else if (type === "assistant.message") {
    link.answer.complete(data.messageId, data.content);
    link.answer.end(false);
  } else if (type === "assistant.turn_start") {
    hasSeenStepStart = true;
  } else if (ANSWER_FAILURES.includes(type) || (type === "model.call_failure" && data.source === "top_level")) {
    link.answer.end(true);
  } else if (type === "session.usage_info") {
    state.usage = contextUsage(data.currentTokens, data.tokenLimit);
    link.report();
  }
}

async function readTasks() {
  const { tasks } = await rpc.tasks.list();
  state.background = tasks.some(
    (/** @type {any} */ task) =>
      task.status === "running" && task.executionMode !== "sync" && task.attachmentMode !== "detached",
  );
}

async function readForeground() {
  const { sessionId } = await connection.sendRequest("session.getForeground", {});
  state.foreground = sessionId === session.sessionId;
}

async function readModel() {
  settings.model = (await rpc.model.getCurrent()).modelId ?? null;
}

async function readModels() {
  const { list } = await rpc.model.list();
  const usable = list.filter((/** @type {any} */ model) => model.id && model.policy?.state !== "disabled");
  settings.models = usable.map((/** @type {any} */ model) => ({ name: model.id, description: model.name }));
  const textOnly = list.filter((/** @type {any} */ model) => model.capabilities?.supports?.vision === false);
  textOnlyModels = textOnly.map((/** @type {any} */ model) => model.id);
  hasListedModels = true;
}

async function readMode() {
  const mode = await rpc.mode.get();
  settings.mode = mode === DEFAULT_MODE ? "default" : mode;
}

async function readApprovals() {
  settings.skips_approvals = (await rpc.permissions.getMode({})).mode === "allow-all";
}

/** Reads run one at a time, so that an old one never replaces a newer. */
function readSettings() {
  readingSettings = readingSettings.then(() => refresh(readModel, readMode, readApprovals));
  return readingSettings;
}

/** The calls on the whole conversation for which this version of Copilot has the means. */
function optionalActions() {
  const hasQueue = Boolean(rpc.commands?.enqueue && rpc.queue?.pendingItems);
  const isOffered = {
    compact: hasQueue && rpc.history?.compact,
    clear: hasQueue,
    model: hasListedModels && rpc.model.switchTo,
    mode: settings.mode !== null && rpc.mode.set,
    attach_image: !textOnlyModels.includes(settings.model),
  };
  return Object.entries(isOffered).flatMap(([action, works]) => (works ? [action] : []));
}

/** Copilot sends no event for some ways in which an approval ends. */
async function dropSettledApprovals() {
  const asked = [...requests].filter(([, event]) => event.type === "permission.requested");
  if (asked.length === 0) return;
  const { items } = await rpc.permissions.pendingRequests();
  for (const [id] of asked) {
    if (!items.some((/** @type {any} */ item) => item.requestId === id)) requests.delete(id);
  }
}

/** @param {...() => Promise<void>} reads */
async function refresh(...reads) {
  await Promise.allSettled(reads.map((read) => read()));
  link.report();
}

/** Copilot would hold the turn's last records back for 100 ms, and an answer is read from its log. */
async function flushLog() {
  await connection.sendRequest("sessions.save", { sessionId: session.sessionId });
}

/** Background work is read first, so that the session is never said to be idle while it has some. */
async function endTurn() {
  const turn = state.turn;
  dropUnknownDialogs();
  await Promise.allSettled([readTasks(), dropSettledApprovals()]);
  if (state.turn === turn) state.turn = null;
  link.report();
}

function endBrokenTurn() {
  Object.assign(state, { turn: null, broken: true });
  compaction = null;
  retry = null;
  requests.clear();
  link.report();
}

/** @type {NodeJS.Timeout | undefined} */
let tasksTimer;

/** @param {SessionEvent} event */
function handleEvent(event) {
  const { type, data } = event;
  if (!event.agentId) {
    trackAnswer(event);
    trackActivity(event);
  }
  if (trackDialog(event)) {
    link.report();
  } else if (type === "tool.execution_start" && data.toolName === "ask_user") {
    questionArguments.set(data.toolCallId, data.arguments);
  } else if (type === "session.background_tasks_changed") {
    tasksTimer ??= setTimeout(() => {
      tasksTimer = undefined;
      refresh(readTasks, dropSettledApprovals);
    }, TASKS_DEBOUNCE_MS);
  } else if (event.agentId) {
    // A subagent's turns are not the session's.
  } else if (SETTINGS_EVENTS.includes(type)) {
    readSettings();
    // A sign-in changes both the model and the list.
    if (type === "session.model_change") refresh(readModels);
  } else if (type === "user.message" || type === "assistant.turn_start") {
    const beginsTurn = state.turn === null || (type === "user.message" && data.delivery !== "steering" && !data.source);
    if (beginsTurn) {
      Object.assign(state, { turn: event.id, mishap: null, broken: false });
      movedShells = [];
      startingPrompt = null;
    }
    if (type === "user.message") isSteering = false;
    link.report();
  } else if ((type === "abort" || type === "session.error") && state.turn !== null) {
    state.mishap = { error: type === "abort" ? null : String(data.message), at: event.timestamp };
    if (type === "abort") aborted = state.turn;
    else if (state.mishap.error?.startsWith(FATAL_ERROR)) endBrokenTurn();
  } else if (type === "session.error") {
    // A Copilot that is signed out fails a prompt without beginning a turn.
    startingPrompt = null;
  } else if (type === "assistant.idle" || type === "session.idle") {
    flushLog().catch(() => {});
    endTurn();
    if (!hasListedModels) refresh(readModels);
  }
}

/** An agent that was run to ask for approvals must do so whatever its settings say, and Copilot has no flag for that. */
async function useManualApproval() {
  if ((await rpc.permissions.getMode({})).mode === "manual") return true;
  return (await rpc.permissions.setMode({ mode: "manual" })).mode === "manual";
}

/** Finds what was under way before this process started. */
async function catchUp() {
  const types = DIALOGS.flatMap((dialog) => [`${dialog}.requested`, `${dialog}.completed`]);
  const { processing } = await rpc.metadata.isProcessing();
  if (!processing) return;
  state.turn ??= crypto.randomUUID();
  const { events } = await rpc.eventLog.read({ types, includeEphemeral: true, direction: "backward" });
  for (const event of events) trackDialog(event);
  await dropSettledApprovals();
}

/**
 * How each kind of dialog is answered.
 * @type {Record<string, (requestId: string, answer: any) => Promise<{success: boolean}>>}
 */
const answerers = {
  "permission.requested": (requestId, result) => rpc.permissions.handlePendingPermissionRequest({ requestId, result }),
  "elicitation.requested": (requestId, result) => rpc.ui.handlePendingElicitation({ requestId, result }),
  "user_input.requested": (requestId, response) => rpc.ui.handlePendingUserInput({ requestId, response }),
  "exit_plan_mode.requested": (requestId, response) => rpc.ui.handlePendingExitPlanMode({ requestId, response }),
};

/** @param {{isManual: boolean}} running */
async function stopCompaction(running) {
  const reply = await (running.isManual
    ? rpc.history.abortManualCompaction()
    : rpc.history.cancelBackgroundCompaction());
  if (!reply.aborted && !reply.cancelled) return "turn_over";
  if (compaction === running) compaction = null;
  state.mishap = { error: null, at: new Date().toISOString() };
  return "applied";
}

/**
 * Copilot's interrupt spares whatever runs in the background. Resolves to whether all of these commands have ended.
 * @param {string[]} shells
 */
async function stopShells(shells) {
  if (shells.length === 0) return true;
  await Promise.allSettled(shells.map((id) => rpc.tasks.cancel({ id })));
  const { tasks } = await rpc.tasks.list();
  return !tasks.some((/** @type {any} */ task) => shells.includes(task.id) && task.status === "running");
}

/** Copilot would keep a command or a new model for later, so it must have nothing else to do first. */
async function whyNotIdle() {
  const [queue] = await Promise.all([rpc.queue?.pendingItems(), readForeground()]);
  if (!state.foreground) return "not_on_screen";
  if (requests.size > 0) return "blocked";
  const isBusy = state.turn !== null || startingPrompt !== null || compaction !== null;
  return isBusy || queue?.items.length > 0 ? "working" : null;
}

/** @param {object} message */
async function startTurn(message) {
  startingPrompt = message;
  try {
    // An ordinary prompt would wait in Copilot's own queue until the background work has ended.
    await rpc.send(state.background ? { ...message, mode: "immediate" } : message);
  } finally {
    setTimeout(() => {
      if (startingPrompt === message) startingPrompt = null;
    }, TURN_START_TIMEOUT_MS);
  }
}

/** @param {{name: string, mimeType: string, data: string}} image */
function asBlob({ name, mimeType, data }) {
  return { type: "blob", displayName: name, mimeType, data };
}

/** @type {import("../../../bridge/sidecar_link.js").Calls} */
const calls = {
  async prompt({ text, steer, attachments = [] }) {
    const images = await readImages(attachments);
    if (images === null) return "upload_gone";
    const message = { prompt: text, attachments: images.length > 0 ? images.map(asBlob) : undefined };
    // A session that is not on screen would take the prompt, and deny its own approvals.
    await readForeground();
    if (!state.foreground) return "not_on_screen";
    if (state.broken) return "agent_broken";
    if (requests.size > 0) return "blocked";
    if ((state.turn !== null || compaction !== null) && !steer) return "working";
    if (startingPrompt !== null) return "working";
    if (state.turn === null) {
      await startTurn(message);
      return "applied";
    }
    isSteering = true;
    // The id shows that Copilot has the prompt among those that wait for the turn's next step.
    const { messageId } = await rpc.send({ ...message, mode: "immediate" });
    return messageId ? "steering" : "unsure";
  },

  async interrupt({ turn }) {
    if (state.turn === null && compaction !== null && compaction.id === turn) return stopCompaction(compaction);
    if (state.turn !== turn || stopping === turn) return "turn_over";
    const questions = [...requests].filter(([, event]) => event.type === "elicitation.requested" && !event.agentId);
    const shells = movedShells;
    let interrupted = false;
    stopping = turn;
    try {
      // Unlike `abort`, this keeps the prompts that were queued in the terminal.
      ({ interrupted } = await rpc.interruptMainTurn({ flushQueued: true }));
    } finally {
      if (!interrupted) stopping = null;
    }
    if (!interrupted) return "turn_over";
    // A question's dialog would stay on screen.
    await Promise.allSettled(questions.map(([id, event]) => answerers[event.type](id, { action: "cancel" })));
    // Copilot also reports an interrupt for a turn that was just ending.
    if (!(await waitForEffect(() => aborted === turn || state.turn !== turn))) return "unsure";
    if (aborted !== turn) return "turn_over";
    return (await stopShells(shells)) ? "applied" : "command_survives";
  },

  async respond({ request, answer }) {
    const event = requests.get(request);
    if (!event) return "request_gone";
    const { success } = await answerers[event.type](request, answer);
    requests.delete(request);
    return success ? "applied" : "request_gone";
  },

  async compact() {
    const refusal = await whyNotIdle();
    if (refusal) return refusal;
    const earlier = lastCompaction;
    // Only the command makes the terminal say when it is done, but a command would wait for background work.
    if (state.background) rpc.history.compact({ trigger: "manual" }).catch(() => {});
    else await rpc.commands.enqueue({ command: "/compact" });
    if (!(await waitForEffect(() => lastCompaction !== earlier))) return "unsure";
    await new Promise((resolve) => setTimeout(resolve, EMPTY_COMPACTION_MS));
    return lastCompaction?.hadNothingToDo ? "nothing_to_compact" : "applied";
  },

  async clear() {
    const refusal = await whyNotIdle();
    if (refusal) return refusal;
    if (state.background) return "background_work";
    await rpc.commands.enqueue({ command: "/clear" });
    // The command ends this process, so only the sidecar can see the new session.
    return "unsure";
  },

  async model({ name }) {
    const refusal = await whyNotIdle();
    if (refusal) return refusal;
    await rpc.model.switchTo({ modelId: name });
    await readSettings();
    // Copilot may have deferred the switch, so another model now does not prove that it has refused.
    return (await waitForEffect(() => settings.model === name)) ? "applied" : "unsure";
  },

  async mode({ name }) {
    await readForeground();
    if (!state.foreground) return "not_on_screen";
    if (requests.size > 0) return "blocked";
    const { modeApplied } = await rpc.mode.set({ mode: name === "default" ? DEFAULT_MODE : name });
    await readSettings();
    if (settings.mode === name) return "applied";
    // The terminal may have changed the mode again since.
    return modeApplied === false ? "not_changed" : "unsure";
  },
};

const link = new SidecarLink({
  provider: "copilot",
  session: session.sessionId,
  state: () => ({
    ...state,
    turn: state.turn ?? compaction?.id ?? null,
    activity: retry ?? (compaction && "compacting"),
    requests: [...requests.values()],
    settings: state.unsupported ? undefined : { ...settings, actions: optionalActions() },
  }),
  calls,
});

const needed = [rpc?.send, rpc?.interruptMainTurn, rpc?.permissions?.handlePendingPermissionRequest, rpc?.tasks?.list];
if (needed.every((call) => typeof call === "function") && connection) {
  session.on(handleEvent);
  connection.onNotification("session.lifecycle", () => refresh(readForeground));
  // The list may have to be fetched, which must not delay the bridge.
  refresh(readModels);
  await refresh(readForeground, readTasks, catchUp, readSettings);
} else {
  state.unsupported = "its extension API lacks a call that the bridge needs";
}
if (process.env.SPYGLASS_ASK && !(await useManualApproval().catch(() => false))) {
  state.unsupported = "it could not be made to ask for approvals";
}
setInterval(() => link.sendHeartbeat(), HEARTBEAT_MS);
link.dial();
