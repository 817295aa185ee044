// herdr-spyglass's mod for Claude Code. It tells the sidecar what happens, and carries out its orders.
// No event waits for the sidecar, so Claude Code works the same with or without one.

import {
  answerEnded,
  chunkArrived,
  currentStreamToken,
  nextUpdate,
  resendAnswer,
  updateDelivered,
  streamTokenChanged,
} from "./answers.js";
import { boundedText, formAnswered, formAsked, shownForms, waitChanged } from "./mcp_forms.js";
import { hooksThatWouldWait, modsListed, pluginLoaded } from "./other_hooks.js";
import { modeChanged, permissions, rulesChanged, settableModes } from "./permissions.js";
import {
  conversationLeft,
  currentActivity,
  inputSubmitted,
  permissionAsked,
  pushBounded,
  rowAppended,
  state,
  turnCompleted,
  turnStarted,
  withUsableWindow,
} from "./state.js";

const SOCKET = "SPYGLASS_BRIDGE_SOCKET";
const PROTOCOL = 1;
const REDIAL_MS = 400;
/** The sidecar answers a poll within 10 s. */
const POLL_TIMEOUT_MS = 15000;
const REPORT_TIMEOUT_MS = 2000;
/** A new conversation's id is announced by no event, so it is looked for this long after the old one's end. */
const NEW_ID_DELAYS_MS = [30, 150, 600, 2000];
const TURN_END_STEP_MS = 10;
const TURN_END_STEPS = 400;
const STOPPED_REFUSAL = /^the session was stopped/;
const STOPPED_COMMAND_ERROR = "command.run: the session was stopped";
const WHOLE_PASTE = /^((?:\[Image #\d+\] *)+)\s*<pasted_content( id="\w+")>\n([^]*)\n<\/pasted_content\2>\s*$/;
/** A compaction that still runs after this long has begun. One that cannot be done fails sooner. */
const COMPACTION_START_MS = 500;
/** Claude Code's events follow the end of a call within milliseconds. */
const SETTLE_STEP_MS = 10;
const SETTLE_STEPS = 100;
/** A dialog about leaving plan mode that is still open after this long has not been answered by our hook. */
const PLAN_EXIT_DIALOG_MS = 1500;

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {string} session
 * @property {string} call
 * @property {string} text
 * @property {boolean} steer
 * @property {string} turn
 * @property {string} mode
 * @property {string[]} [files] The paths of the files that a prompt attaches.
 */

let version = "";
let isStarted = false;
let isReporting = false;
let hasNews = false;
/** How many of our prompts are about to begin a turn. */
let starting = 0;
/** The dialog that our hook is about to answer is not reported, so that the agent does not seem to work. */
let hidesDialog = false;
/** The paths of the files that our prompts have attached to this conversation. @type {Set<string>} */
const attachedFiles = new Set();

/**
 * Every request carries the whole state, so a sidecar that has restarted knows it at once.
 * @param {Claude.Engine} $
 * @param {string} path
 * @param {number} timeoutMs
 */
async function post($, path, timeoutMs) {
  const session = await $.session.id();
  const { transcriptPath } = await $.session.info();
  const model = await $.session.model().catch(() => undefined);
  const usage = await $.session.usage().catch(() => undefined);
  const modes = settableModes();
  state.sequence += 1;
  return send($, path, timeoutMs, {
    bridge: PROTOCOL,
    version,
    session,
    transcript: transcriptPath,
    instance: state.instance,
    sequence: state.sequence,
    status: hidesDialog && state.status === "waiting" ? "idle" : state.status,
    turn: state.turn?.id ?? state.compaction?.id,
    activity: currentActivity(),
    is_stopped: state.isStopped,
    ended: state.ended,
    has_agents: state.agents.size > 0,
    asks: state.asks,
    forms: shownForms(),
    words: state.words,
    last_order: state.lastOrder,
    steering: state.steering,
    actions: ["compact", "clear", ...(modes.length > 0 ? ["mode"] : []), "attach_file", "attach_image"],
    model,
    mode: permissions.mode,
    mode_before_plan: permissions.modeBeforePlan,
    settable_modes: modes,
    session_rules: permissions.sessionRules,
    usage: usage && { context: withUsableWindow(usage.context), rateLimits: usage.rateLimits },
    stream_token: currentStreamToken(),
  });
}

/**
 * @param {Claude.Engine} $
 * @param {string} path
 * @param {number} timeoutMs
 * @param {object} message
 */
async function send($, path, timeoutMs, message) {
  const body = JSON.stringify(message);
  const response = await $.http.fetch(`http://bridge${path}`, { method: "POST", socketPath: SOCKET, body, timeoutMs });
  if (!response.ok) throw new Error(response.text);
  return JSON.parse(response.text);
}

/**
 * One report at a time, so that none pile up while the sidecar hangs.
 * @param {Claude.Engine} $
 */
async function report($) {
  hasNews = true;
  if (!isStarted || isReporting) return;
  isReporting = true;
  while (hasNews) {
    hasNews = false;
    // The next poll makes up for one that is lost.
    await post($, "/claude/report", REPORT_TIMEOUT_MS).catch(() => {});
  }
  isReporting = false;
}

/**
 * Posts go one at a time, because they could otherwise arrive out of order.
 * @param {Claude.Engine} $
 */
async function sendAnswers($) {
  for (;;) {
    const update = await nextUpdate();
    try {
      await send($, "/claude/answer", REPORT_TIMEOUT_MS, { ...update, session: await $.session.id() });
      updateDelivered(update);
    } catch {
      await $.clock.sleep(REDIAL_MS);
      resendAnswer();
    }
  }
}

/**
 * Events tell of each later change.
 * @param {Claude.Engine} $
 */
async function readPermissions($) {
  const { value: mode } = await $.state.get({ plugin: "engine", key: "mode" });
  if (permissions.mode === undefined) modeChanged(mode);
  rulesChanged((await $.state.get({ plugin: "engine", key: "rules" })).value);
}

/** @param {Claude.Engine} $ */
async function poll($) {
  version = (await $.session.version()).version;
  await readPermissions($).catch(() => {});
  // A copy of this mod that was unloaded while it left plan mode may have left its token behind.
  await $.env.set("SPYGLASS_PLAN_EXIT", "").catch(() => {});
  isStarted = true;
  for (;;) {
    try {
      const { order, stream_token: streamToken } = await post($, "/claude/poll", POLL_TIMEOUT_MS);
      if (streamToken !== undefined) streamTokenChanged(streamToken);
      if (!order) continue;
      // The sidecar takes an order for lost unless the very next poll names it.
      state.lastOrder = order.id;
      void obey($, order);
    } catch {
      streamTokenChanged("");
      await $.clock.sleep(REDIAL_MS);
    }
  }
}

/**
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function obey($, order) {
  const word = await carryOut($, order).catch(() => "unsure");
  pushBounded(state.words, { order: order.id, word });
  await report($);
}

/**
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function carryOut($, order) {
  if ((await $.session.id()) !== order.session) return "not_on_screen";
  for (const path of order.files ?? []) attachedFiles.add(path);
  if (order.call === "allow_reading") return "applied";
  if (order.call === "prompt") return prompt($, order);
  if (order.call === "interrupt") return interrupt($, order);
  if (order.call === "compact") return whyNotIdle() ?? compact($).catch(explainCommandError);
  if (order.call === "clear") return whyNotIdle() ?? clear($, order).catch(explainCommandError);
  if (order.call === "mode") return whyNotIdle() ?? setMode($, order);
  return "unknown_call";
}

/** Claude Code would keep a command until the turn's end, and run it when nobody expects it any more. */
function whyNotIdle() {
  if (state.status === "waiting") return "blocked";
  const isWorking = state.status !== "idle" || state.turn !== null || state.compaction !== null || starting > 0;
  return isWorking ? "working" : undefined;
}

/**
 * Waits for a moment at most. An act waits for the agent to be idle again, so that the caller's next is not refused.
 * @param {Claude.Engine} $
 * @param {() => boolean} isSettled
 */
async function settle($, isSettled) {
  for (let step = 0; !isSettled() && step < SETTLE_STEPS; step += 1) await $.clock.sleep(SETTLE_STEP_MS);
}

/** @param {unknown} error */
function explainCommandError(error) {
  return String(error).includes(STOPPED_COMMAND_ERROR) ? "needs_input" : "unsure";
}

/**
 * The command is used because the terminal shows it, and our own hook is not told of `$.session.compact`.
 * @param {Claude.Engine} $
 */
async function compact($) {
  const before = state.compactions;
  const ended = $.command.run({ command: "compact" }).then(() => true);
  while (!(await Promise.race([ended, $.clock.sleep(COMPACTION_START_MS)]))) {
    if (state.compaction !== null) return "applied";
  }
  await settle($, () => state.status === "idle");
  return state.compactions > before ? "applied" : "not_compacted";
}

/**
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function clear($, order) {
  await $.command.run({ command: "clear" });
  await settle($, () => state.status === "idle");
  return (await $.session.id()) === order.session ? "not_cleared" : "applied";
}

/**
 * A mod's call of a tool needs no approval, so an order never names the tool.
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function setMode($, order) {
  const before = permissions.mode;
  if (order.mode === before) return "applied";
  if (!settableModes().includes(order.mode)) return "mode_unreachable";
  const result = order.mode === "plan" ? await $.tool.call({ tool: "EnterPlanMode" }) : await leavePlanMode($);
  await settle($, () => permissions.mode !== before);
  if (permissions.mode === order.mode) return "applied";
  const isRefused = result.isError || "deny" in result;
  return isRefused && permissions.mode === before ? "mode_unchanged" : "unsure";
}

/**
 * Claude Code opens a dialog for this call. Our hook allows the one call that has the token in its variable.
 * @param {Claude.Engine} $
 */
async function leavePlanMode($) {
  const token = crypto.randomUUID();
  await $.env.set("SPYGLASS_PLAN_EXIT", token);
  hidesDialog = true;
  $.clock.after(PLAN_EXIT_DIALOG_MS, () => {
    hidesDialog = false;
    void report($);
  });
  try {
    return await $.tool.call({ tool: "ExitPlanMode", spyglass_token: token });
  } finally {
    await settle($, () => state.status !== "waiting");
    hidesDialog = false;
    await $.env.set("SPYGLASS_PLAN_EXIT", "");
  }
}

/**
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function prompt($, order) {
  if (state.status === "waiting") return "blocked";
  // Without a turn or an agent, it is busy with a command of its own, or with a turn that is older than this mod.
  const isBusy = state.compaction !== null || (state.status === "busy" && state.agents.size === 0);
  const isWorking = state.turn !== null || starting > 0 || isBusy;
  if (isWorking && !order.steer) return "working";
  if (isWorking) {
    // The call returns only once the prompt enters a turn, and no event tells of its being queued.
    // So the sidecar looks for that in the transcript.
    pushBounded(state.steering, { order: order.id, at: Date.now() });
    void report($);
  }
  starting += 1;
  try {
    const result = await $.prompt.submit({ text: order.text, asUser: true, wait: !isWorking });
    if (result.drop === undefined) return "applied";
    if (!STOPPED_REFUSAL.test(result.drop)) return "dropped";
    state.isStopped = true;
    return "stopped";
  } finally {
    starting -= 1;
  }
}

/**
 * Claude Code's abort moves a running command to the background, and leaves no record. Esc does better on both counts.
 * @param {Claude.Engine} $
 * @param {Order} order
 */
async function interrupt($, order) {
  const turn = state.turn;
  if (turn === null && state.compaction?.id === order.turn) {
    state.compaction.stop();
    return "applied";
  }
  if (turn === null) return state.status === "idle" || state.ended !== null ? "turn_over" : "turn_unknown";
  const isStopping = state.orphans !== null;
  if (turn.id !== order.turn || isStopping) return "turn_over";
  /** @type {string[]} */
  const orphans = [];
  state.orphans = orphans;
  try {
    await $.turn.abort({ turnId: turn.own });
    for (let step = 0; state.turn === turn && step < TURN_END_STEPS; step += 1) await $.clock.sleep(TURN_END_STEP_MS);
  } catch {
    return state.turn === turn ? "unsure" : "turn_over";
  } finally {
    state.orphans = null;
  }
  let word = "applied";
  for (const task of orphans) {
    const result = await $.tool.call({ tool: "TaskStop", task_id: task }).catch(() => ({ isError: true }));
    if (result.isError || "deny" in result) word = "command_survives";
  }
  await recordInterrupt($, turn.id).catch(() => {});
  return word;
}

/**
 * One row for the person and the transcript's readers, and one for the model, which would otherwise take the work up again.
 * @param {Claude.Engine} $
 * @param {string} turn
 */
async function recordInterrupt($, turn) {
  const notice = [{ type: "text", text: "Interrupted through herdr-spyglass" }];
  await $.session.append({
    message: { type: "system", name: "herdr-spyglass.interrupted", content: notice, data: { turn } },
  });
  const text = "The user interrupted the request above, and any command that it was running was stopped.";
  await $.session.append({ message: { type: "user", content: [{ type: "text", text }] } });
}

/**
 * Claude Code has no call that stops a compaction, but it gives one up when a hook answers before it is done.
 * @param {Claude.Engine} $
 * @param {() => Promise<unknown>} summarize
 */
async function followCompaction($, summarize) {
  const stopped = new Promise((resolve) => {
    state.compaction = { id: crypto.randomUUID(), stop: () => resolve({ skip: "Interrupted through herdr-spyglass" }) };
  });
  void report($);
  try {
    const result = await Promise.race([summarize(), stopped]);
    if (result?.skip === undefined) state.compactions += 1;
    return result;
  } finally {
    state.compaction = null;
    state.isRetrying = false;
    void report($);
  }
}

/**
 * Our hook inherits the variable, so it knows this with or without a sidecar. Settings can change between dialogs.
 * @param {Claude.Engine} $
 */
async function tellHookOfOthers($) {
  await $.env.set("SPYGLASS_OTHER_HOOKS", JSON.stringify(hooksThatWouldWait(await $.settings.read())));
}

/**
 * What the dialog says that Claude Code does not tell a hook.
 * @param {Claude.Engine} $
 * @param {Claude.ToolCheck} call
 * @param {Claude.Verdict} verdict
 */
async function explainAsk($, call, { reason, rule }) {
  const description = await findDescription($, call).catch(() => undefined);
  return {
    reason: reason && boundedText(reason),
    rule: rule && boundedText(rule),
    description: description && boundedText(description),
  };
}

/**
 * What an MCP tool or a skill says that it does.
 * @param {Claude.Engine} $
 * @param {Claude.ToolCheck} call
 */
async function findDescription($, { tool, input }) {
  if (tool.startsWith("mcp__")) return (await $.tool.list()).find(({ name }) => name === tool)?.description;
  if (tool !== "Skill") return undefined;
  const { skill } = /** @type {{ skill?: string }} */ (input);
  return (await $.command.list()).find(({ name }) => name === skill)?.description;
}

/**
 * Whoever attached a file has asked for it to be read. A rule of the user's that denies the read, or asks, still holds.
 * @param {Claude.ToolCheck} call
 * @param {Claude.Verdict} verdict
 */
function readsAttachedFile({ tool, input }, { decision, rule }) {
  if (tool !== "Read" || decision !== "ask" || rule) return false;
  return attachedFiles.has(/** @type {{ file_path?: string }} */ (input).file_path ?? "");
}

/**
 * A prompt of ours that has an image is pasted, and Claude Code would give it to the model as quoted material.
 * @param {Claude.Submission} input
 */
function withoutPasteTags(input) {
  const found = WHOLE_PASTE.exec(input.text);
  if (!found) return input;
  const [, imageLabels, , text] = found;
  const isOurs = [...attachedFiles].some((path) => text.includes(`[Attached image: ${path}]`));
  return isOurs ? { ...input, text: `${imageLabels}${text}` } : input;
}

/**
 * Claude Code may compact at less than the model's window, and `/context` then shows that. Only the breakdown has it,
 * which is made without a call to the model but reads the whole conversation, so it is asked for once after a turn.
 * @param {Claude.Engine} $
 */
async function measureWindow($) {
  const { context } = await $.session.usage({ breakdown: "summary" });
  state.windows = { model: context.window, usable: context.breakdown?.rawMaxTokens };
  await report($);
}

/** @param {Claude.On} on */
function registerTurnHooks(on) {
  on("turn.start", ($, event, next) => {
    turnStarted(event);
    void report($);
    return next(event);
  });
  on("turn.complete", ($, event, next) => {
    turnCompleted(event);
    if (state.turn === null) answerEnded("interrupted");
    void report($);
    return next(event);
  });
  on("turn.step", async function* ($, event, next) {
    if (event.agentId !== undefined || event.turnId !== state.turn?.own) return yield* next(event);
    // A `for await` would lose the step's result, which must reach Claude Code as it would without us.
    const chunks = next(event)[Symbol.asyncIterator]();
    try {
      for (;;) {
        const { done, value } = await chunks.next();
        if (done) return value;
        chunkArrived(value);
        yield value;
      }
    } finally {
      answerEnded("interrupted");
      // Each response brings new figures of usage.
      void report($);
      await chunks.return?.(undefined);
    }
  });
  on("session.measure", ($, event, next) => {
    void report($);
    measureWindow($).catch(() => {});
    return next(event);
  });
}

/** @param {Claude.On} on */
export function register(on) {
  on("engine.create", (_$, event, next) => {
    modsListed(event.plugins);
    return next(event);
  });
  on("plugin.register", (_$, event, next) => {
    pluginLoaded(event);
    return next(event);
  });
  on("session.start", ($, event, next) => {
    // A script's Claude Code is in no pane, and must be free to exit.
    if (event.isInteractive) {
      poll($).catch(() => {});
      sendAnswers($).catch(() => {});
    }
    return next(event);
  });
  on("session.state", ($, event, next) => {
    state.status = event.status;
    waitChanged(event.waitingFor);
    void report($);
    return next(event);
  });
  on("state.set", { plugin: "engine", key: "mode" }, ($, event, next) => {
    modeChanged(/** @type {string | undefined} */ (event.value));
    void report($);
    return next(event);
  });
  on("state.set", { plugin: "engine", key: "rules" }, ($, event, next) => {
    rulesChanged(/** @type {Claude.Rules | undefined} */ (event.value));
    void report($);
    return next(event);
  });
  on("session.end", ($, event, next) => {
    conversationLeft();
    answerEnded("interrupted");
    attachedFiles.clear();
    for (const delay of NEW_ID_DELAYS_MS) $.clock.after(delay, () => void report($));
    return next(event);
  });
  on("session.append", { door: ["prompt", "response", "tool-result", "delivery", "notice"] }, ($, event, next) => {
    const wasRetrying = state.isRetrying;
    rowAppended(event);
    if (state.isRetrying) answerEnded("interrupted");
    if (event.door === "tool-result" || state.isRetrying !== wasRetrying) void report($);
    return next(event);
  });
  on("session.compact", ($, event, next) => {
    // A summary that is prepared ahead of need holds nothing up.
    if (event.agentId !== undefined || event.trigger === "precompute") return next(event);
    return followCompaction($, () => next(event));
  });
  on("session.stop", ($, event, next) => {
    state.isStopped = true;
    void report($);
    return next(event);
  });
  on("prompt.submit", ($, event, next) => {
    inputSubmitted(event);
    return next(withoutPasteTags(event));
  });
  on("command.run", ($, event, next) => {
    inputSubmitted(event);
    void report($);
    return next(event);
  });
  registerTurnHooks(on);
  on("tool.check", async ($, event, next) => {
    const verdict = await next(event);
    if (readsAttachedFile(event, verdict)) return { decision: "allow" };
    if (verdict.decision === "ask") {
      permissionAsked(event, await explainAsk($, event, verdict));
      void report($);
      await tellHookOfOthers($).catch(() => {});
    }
    return verdict;
  });
  on("classic.Elicitation", async ($, event, next) => {
    const answer = await next(event);
    if (Object.values(answer ?? {}).every((value) => value === undefined)) formAsked(event);
    void report($);
    return answer;
  });
  on("classic.ElicitationResult", ($, event, next) => {
    formAnswered(event.mcp_server_name);
    void report($);
    return next(event);
  });
}
