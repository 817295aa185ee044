// Adds a paired device's fields to the page's one store.

import { loadJson } from "../../core/storage.js";
import { state as sharedState } from "../../core/store.js";

/** @typedef {{ request: OpenRequest, closedAt: number }} TrackedRequest `closedAt` is 0 while the request is open. */

export const state = Object.assign(sharedState, {
  /** @type {?DeviceInfo} The last answer is saved, so that the page is right from its first render. */
  deviceInfo: loadJson("device.state"),
  /** @type {Act[]} */
  acts: [],
  /** @type {Set<string>} */
  sendingActIds: new Set(),
  /** @type {Map<string, ActParams["answers"]>} The keys are the ids of acts that have a secret. */
  secretAnswers: new Map(),
  /** @type {Map<string, TrackedRequest[]>} The keys are row ids, in the order in which the rows began to wait. */
  trackedRequests: new Map(),
  /** Notifications were on, but the browser has no subscription and gives no new one. */
  isPushLost: false,
  /** A tapped notification was about this request, which has not been shown yet. */
  linkedRequestId: "",
  /** @type {?Review} This is set while the changes tab is shown. */
  review: null,
  /** The Start form should open, because a failed start has been put back into it. */
  wantsStartForm: false,
  /** `linkedCode` came with a pairing link. `unpairedName` is the name that this device had until it lost its key. */
  pairing: { linkedCode: "", unpairedName: "" },
});
