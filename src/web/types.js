// The parts of the API that the page reads; src/model has the whole. Only the type checker loads this file.

/** @typedef {"working" | "idle" | "blocked" | "unknown" | "ended"} Status */
/** @typedef {"live" | "stale" | "offline"} Availability */
/** @typedef {{ kind: string, message: string }} Problem */
/** @typedef {{ available: boolean, reason?: string }} Readable */

/**
 * @typedef {object} Location
 * @property {string} herdr_session
 * @property {string} workspace_id
 * @property {?string} workspace_label
 * @property {string} pane_id
 * @property {string} terminal_id
 * @property {?boolean} on_screen
 */

/** @typedef {{ text: string, options: string[], multiple: boolean, free_text: boolean }} Question */
/** @typedef {{ text: string, diff?: ?string, questions?: Question[] }} Asked */

/**
 * @typedef {object} Request
 * @property {string} id
 * @property {string} kind
 * @property {?string} tool
 * @property {string} text
 * @property {?string} [diff]
 * @property {Question[]} questions
 * @property {boolean} [subagent]
 * @property {boolean} [clipped]
 * @property {boolean} [answerable]
 * @property {?string} [asked_at]
 */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} path
 * @property {string[]} aliases
 * @property {string} environment_id
 * @property {string} provider
 * @property {string} origin
 * @property {?string} native_session_id
 * @property {?string} title
 * @property {?string} cwd
 * @property {?string} git_branch
 * @property {?string} model
 * @property {?string} last_message
 * @property {Status} status
 * @property {Status} last_known_status
 * @property {string} status_source
 * @property {boolean} status_confirmed
 * @property {?{ kind: string, tool: ?string, command: ?string, question: ?string }} waiting_for
 * @property {boolean} background_work
 * @property {Availability} availability
 * @property {string} observed_at
 * @property {string} status_changed_at
 * @property {{ kind: string, pid: ?number, confirmed: boolean }} owner
 * @property {Location[]} locations
 * @property {{ terminal: Readable, transcript: Readable }} views
 * @property {?string} transcript_revision
 * @property {?string} resume_command
 * @property {(Problem & { conversation_id?: string })[]} notes
 * @property {Request[]} requests
 * @property {?{ outcome: string, error: ?string }} last_turn
 * @property {?{ id: string }} turn
 * @property {{ via: string, actions: string[], reason: ?string, explanation: ?string }} control
 * @property {{ command_id: string, text: string, clipped: boolean, held: boolean }[]} queued_prompts
 * @property {boolean} managed
 * @property {?string} phase
 * @property {?number} queue_position
 * @property {?string} parent_id
 * @property {?string} exit_reason
 */

/**
 * @typedef {object} Environment
 * @property {string} id
 * @property {string} label
 * @property {?string} kind
 * @property {?string} distro
 * @property {?string} peer
 * @property {Availability} availability
 * @property {?string} observed_at
 * @property {?Problem} problem
 * @property {{ name: string, availability: Availability, problem: ?Problem }[]} herdr_sessions
 */

/**
 * @typedef {{ type: "snapshot", at: string, conversations: Row[], environments: Environment[] }
 *   | { type: "conversation", conversation: Row }
 *   | { type: "removed", conversation_id: string, replaced_by: ?string }
 *   | { type: "environment", environment: Environment }
 *   | { type: "heartbeat", at: string, environments: Environment[] }} StreamEvent
 */

/** @typedef {string | { tag: string, children: MarkdownNode[], href?: string, start?: number }} MarkdownNode */

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} kind
 * @property {string} role
 * @property {string} text
 * @property {?string} tool
 * @property {?string} tool_call_id
 * @property {?string} at
 * @property {boolean} clipped
 * @property {MarkdownNode[]} [markdown]
 * @property {string} [outcome]
 * @property {string} [diff]
 * @property {Question[]} [questions]
 */

/** @typedef {{ kind: string, count?: number }} Gap */
/** @typedef {{ entries: Entry[], gaps: Gap[], before: ?string, after: string }} Page */
/** @typedef {{ text: string, captured_at: string, pane_id: string, on_screen: ?boolean }} Screen */

/**
 * @typedef {object} Match
 * @property {string} conversation_id
 * @property {string} snippet
 * @property {?string} cursor
 * @property {?string} kind
 * @property {?string} role
 * @property {?string} at
 */

/** @typedef {{ matches: Match[], complete: boolean, gaps: Problem[] }} Matches */

/**
 * One tab of a conversation. One that has `show` is kept after `close`, and may be shown again.
 * @typedef {{ update(row: Row): void, show?(): void, close?(): void, toEnd?(): void }} View
 */

export {};
