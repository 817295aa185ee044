// The page's state. Code that changes it calls `notifyChange`, and every component then renders it again.

export const state = {
  /** @type {Map<string, Row>} */
  rows: new Map(),
  /** @type {Environment[]} */
  environments: [],
  /** @type {Map<string, string>} This maps a provisional id to the id that replaced it. */
  replacedIds: new Map(),
  /** Ended rows are in `rows` only if the stream was asked for them. */
  includesEnded: false,
  snapshotCount: 0,
  /** A phone's clock may be wrong, so every heartbeat replaces this one. */
  sidecarTime: () => Date.now(),

  /** @type {"connecting" | "live" | "lost" | "signed_out"} */
  connection: "connecting",
  /** This says why the sidecar cannot be reached, and is otherwise empty. */
  connectionProblem: "",
  /** The bearer is stored under `name`. If the sidecar refuses it, `spare` is tried next. */
  credential: { name: "", spare: /** @type {?string} */ (null), wasRefused: false },
  hasSignedOut: false,

  route: /** @type {Route} */ ({}),
  /** `previous` holds the addresses in this page that the back button leads to, with the nearest last. */
  history: { current: "", previous: /** @type {string[]} */ ([]), isGoingBack: false },

  /** @type {{ key: string, snapshotCount: number, limit?: number, result?: SearchResult, problem?: string }} */
  search: { key: "", snapshotCount: 0 },
  /** This is the latest fetch of an open conversation that is not in `rows`. */
  lookup: { key: "", problem: "" },
  /** @type {?{ rowId: string, digest: string, takesKeys: boolean }} This is the screen in the terminal view. */
  shownScreen: null,
  /** Whoever knows that this screen has just changed counts this up, and the terminal view then reads it again. */
  screenChanges: 0,
  isChangePending: false,
};

const changes = new EventTarget();

/** @param {() => void} listener Listeners run in the order in which they subscribed. */
export const subscribe = (listener) => changes.addEventListener("change", listener);

/** Runs the listeners once for a burst of changes. A hidden tab would delay a timer or a frame, but not a microtask. */
export function notifyChange() {
  if (state.isChangePending) return;
  state.isChangePending = true;
  queueMicrotask(() => {
    state.isChangePending = false;
    changes.dispatchEvent(new Event("change"));
  });
}

/**
 * Runs `listener` whenever one value of the state has changed.
 * @param {() => unknown} select
 * @param {() => void} listener
 */
export function watch(select, listener) {
  let last = select();
  subscribe(() => {
    if (select() === last) return;
    last = select();
    listener();
  });
}
