// Where a paired device's page differs. Only act/ fills these in, and the read listener does not serve it.

/** @import { Row, View } from "./types.js" */

/**
 * @typedef {object} Slots
 * @property {string} credential The setting that holds the bearer.
 * @property {{ takeLink(): boolean, draw(): void }} [signIn] In place of sign-in.js.
 * @property {boolean} [hasPush] Notifications come by push, so the page raises none itself.
 * @property {(parent: HTMLElement) => View} [requestsView] In place of the tab that only shows requests.
 * @property {(row: Row) => string} [rowFacts] More words for a row's last line.
 * @property {(row: Row) => boolean} [staysOnTop] Keeps a row under "Needs you" although it is not blocked.
 * @property {(rows: Row[]) => Row[]} [order] Reorders one group of the list. Ended rows stay last.
 * @property {(item: HTMLElement, row: Row) => void} [drawItem] May add to a list's item, after the row's link.
 * @property {() => void} [beforeDraw]
 * @property {() => void} [afterDraw] Fills `#tools` and `#dock`.
 */

/** @type {Slots} */
export const slots = { credential: "token" };
