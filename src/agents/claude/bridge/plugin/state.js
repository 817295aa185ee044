// What this Claude Code is doing, as the sidecar is told it.

/** Of each list, so that one that is never emptied does not grow. */
const MAX_ITEMS = 32;
/** A larger input is left out, and its hook finds the call in the transcript. */
const MAX_INPUT_CHARS = 32768;
const MOVED_TO_BACKGROUND = /running in background with ID: (\w+)/;

/**
 * @typedef {object} Turn
 * @property {string} id The transcript's id for the row that began it.
 * @property {string} own Claude Code's id, which only its events have.
 * @property {string} prompt The row of its newest prompt.
 */

/** @typedef {{ id: string, tool: string, input: unknown }} Ask A call that needs somebody's leave. */

export const state = {
  instance: crypto.randomUUID(),
  sequence: 0,
  status: "idle",
  /** @type {Turn | null} */
  turn: null,
  /** @type {{ prompt: string, aborted: boolean, at: number, last_row: string } | null} */
  ended: null,
  /** @type {Set<string>} */
  agents: new Set(),
  /** @type {Ask[]} */
  asks: [],
  /** @type {{ order: string, word: string }[]} */
  words: [],
  /** The id of the newest order that a poll has brought. */
  lastOrder: "",
  /** @type {{ order: string, at: number }[]} The newest steering prompts, and when each was submitted. */
  steering: [],
  /** The prompt row that will begin the next turn. */
  nextPrompt: "",
  lastRow: "",
  /** @type {string[] | null} During an interrupt, the commands that it has moved to the background. */
  orphans: null,
  /** @type {{ id: string, stop: () => void } | null} The compaction under way. Outside a turn it is reported as one. */
  compaction: null,
  /** @type {{ model?: number, usable?: number }} The model's window, and how much of it Claude Code would fill. */
  windows: {},
  /** How many compactions have ended with a summary. */
  compactions: 0,
  /** A call to the model has failed, and none has succeeded since. Claude Code does not tell a mod why. */
  isRetrying: false,
  /** After Esc or Ctrl-C, Claude Code refuses a mod's prompts until something is typed. */
  isStopped: false,
};

/**
 * @template T
 * @param {T[]} list
 * @param {T} item
 */
export function pushBounded(list, item) {
  list.push(item);
  list.splice(0, list.length - MAX_ITEMS);
}

/** @param {Claude.TurnStart} event */
export function turnStarted(event) {
  if (event.agentId !== undefined) {
    state.agents.add(event.agentId);
    return;
  }
  const id = state.nextPrompt || event.turnId;
  state.turn = { id, own: event.turnId, prompt: id };
  state.nextPrompt = "";
  state.ended = null;
  state.isRetrying = false;
}

/** @param {Claude.TurnComplete} event */
export function turnCompleted(event) {
  if (event.agentId !== undefined) {
    state.agents.delete(event.agentId);
    return;
  }
  if (state.turn !== null && state.turn.own !== event.turnId) return;
  const prompt = state.turn?.prompt ?? "";
  state.ended = { prompt, aborted: event.reason === "aborted", at: Date.now(), last_row: state.lastRow };
  state.turn = null;
  state.asks = [];
  state.isRetrying = false;
}

/** @param {Claude.Row} row */
export function rowAppended(row) {
  if (row.agentId !== undefined) return;
  if (row.door === "notice") {
    state.isRetrying ||= row.message.name === "api_error";
    return;
  }
  if (row.door === "response") state.isRetrying = false;
  state.lastRow = row.uuid;
  if (row.door === "prompt") state.nextPrompt = row.uuid;
  const isSteering = row.message.name === "queued_command" && row.origin.kind !== "task-notification";
  if (isSteering && state.turn !== null) state.turn.prompt = row.uuid;
  for (const result of row.message.content.filter((block) => block.type === "tool_result")) {
    state.asks = state.asks.filter((ask) => ask.id !== result.tool_use_id);
    const task = state.orphans && typeof result.content === "string" && MOVED_TO_BACKGROUND.exec(result.content)?.[1];
    if (task) state.orphans?.push(task);
  }
}

/**
 * @param {Claude.ToolCheck} call
 * @param {{ reason?: string, rule?: string, description?: string }} explanation
 */
export function permissionAsked(call, explanation) {
  if (call.tool_use_id === undefined || call.agentId !== undefined) return;
  const input = JSON.stringify(call.input).length > MAX_INPUT_CHARS ? null : call.input;
  pushBounded(state.asks, { id: call.tool_use_id, tool: call.tool, input, ...explanation });
}

/** @param {Claude.Input} input */
export function inputSubmitted(input) {
  if (input.origin.kind === "composer" || input.origin.kind === "bridge") state.isStopped = false;
}

export function currentActivity() {
  if (state.compaction !== null) return "compacting";
  return state.isRetrying ? "retrying" : null;
}

/** The process goes on with another conversation, as after `/clear`. */
export function conversationLeft() {
  state.turn = null;
  state.ended = null;
  state.asks = [];
  state.nextPrompt = "";
}

/** @param {Claude.Context} context A usable window that was measured with another model does not count. */
export function withUsableWindow({ tokens, window }) {
  return { tokens, window: (state.windows.model === window && state.windows.usable) || window };
}
