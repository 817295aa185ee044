// One event stream for all tabs: a browser has six connections to a host, and a stream holds one for good.
// Whichever tab opened its stream last passes each event on, and the others close theirs.

/** @import { StreamEvent } from "../types.js" */

/**
 * @typedef {object} Relayed
 * @property {number} rank Names the stream. A later one has a greater rank.
 * @property {boolean} hasEnded Whether it has ended rows.
 * @property {?StreamEvent} event Null when the stream closes.
 */

const channel = new BroadcastChannel(`spyglass ${location.pathname}`);
let highestRank = 0;

/** The fraction tells apart tabs that connect at the same moment. */
export const newRank = () => (highestRank = Math.max(Date.now(), Math.ceil(highestRank)) + Math.random());

/** @param {Relayed} message */
export const relay = (message) => channel.postMessage(message);

/** @param {(message: Relayed) => void} listener */
export function onRelayed(listener) {
  channel.addEventListener("message", ({ data }) => {
    highestRank = Math.max(highestRank, data.rank);
    listener(data);
  });
}
