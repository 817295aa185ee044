// What the devices' listener says, and what the page keeps. Only the type checker loads this file.

/** @import { Request } from "../types.js" */

/**
 * @typedef {object} Device
 * @property {string} device_id
 * @property {string} name
 * @property {string} role
 * @property {string} paired_at
 * @property {?string} last_seen_at
 */

/**
 * @typedef {object} Push
 * @property {string} public_key
 * @property {?string} endpoint
 * @property {boolean} muted
 * @property {boolean} hide_content
 * @property {?{ at: string, status: ?number, message: string }} last_refusal
 */

/** @typedef {{ device: Device, others: Device[], environment_id: string, push: Push }} DeviceState */
/** @typedef {{ name: string, agent: string, cwd: string }} Profile */
/** @typedef {{ state: string, conversation_id: string, reason: ?string, note: ?string }} Receipt */

/**
 * @typedef {object} Params
 * @property {string} [target]
 * @property {string} [text]
 * @property {string} [when]
 * @property {string} [request_id]
 * @property {string} [decision]
 * @property {string} [message]
 * @property {string[][]} [answers]
 * @property {string} [turn_id]
 * @property {string} [prompt_command_id]
 * @property {string} [profile]
 * @property {string} [name]
 */

/**
 * @typedef {object} Act
 * @property {string} id Its `command_id`.
 * @property {string} method
 * @property {Params} params
 * @property {string} row Its conversation. Empty for a start that has no receipt yet.
 * @property {string} state A receipt's, where a refusal counts as `dropped`. Or else `lost`: no reply came.
 *   Or `missing`: the sidecar has since said that it has no such act, which may yet be on its way.
 * @property {?string} [reason]
 * @property {?string} [note]
 * @property {number} at
 * @property {number} changedAt
 */

/**
 * @typedef {object} Wait A request that is open, or was a moment ago.
 * @property {Request} request
 * @property {number} goneAt 0 while it is open.
 * @property {Record<string, import("./requests/card.js").Card>} cards By where they are shown.
 */

export {};
