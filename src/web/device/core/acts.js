// Each act is stored with its `command_id` before it is sent, and kept until its outcome has been shown.
// Only a tap sends one, also a second time. By itself the page only asks what became of it.

/** @import { Row } from "../../types.js" */
/** @import { Act, Params, Receipt } from "../types.js" */
import { changed, store } from "../../core/store.js";
import { post, Refusal } from "./api.js";
import { recall, remember } from "../ui/controls.js";

/** The sidecar forgets an id after 24 hours, and would then take a retry for a new act. */
const KEEP_MS = 23 * 3600_000;
const KEEP_APPLIED_MS = 600_000;
export const NEWS_MS = 2500;
const ASK_MS = 2000;
/** An act that has not changed for a minute is asked about on every fifth round. */
const EAGER_MS = 60_000;
/** After these, nothing was done, unless the error is marked `unconfirmed`. */
const REFUSALS = ["invalid_request", "forbidden", "state_conflict", "not_found", "ambiguous_target"];

/** @param {Act} act */
const isKept = (act) => Date.now() - act.at < (act.state === "applied" && !act.note ? KEEP_APPLIED_MS : KEEP_MS);
const stored = () => recall("device.acts", /** @type {Act[]} */ ([])).filter(isKept);

let acts = stored();
/** @type {Set<string>} */
export const sending = new Set();
let round = 0;

/** @param {(acts: Act[]) => Act[]} change Applied to what is stored now, which another tab may have changed. */
function update(change) {
  const all = change(stored());
  // The receipt of our own cancellation says enough.
  const isWithdrawn = (/** @type {Act} */ { id }) => all.some((act) => act.params.prompt_command_id === id);
  acts = all.filter((act) => act.reason !== "canceled" || !isWithdrawn(act));
  remember("device.acts", acts);
  changed();
}

/** @param {Act} act */
export const wentAmiss = (act) => act.state !== "applied" && act.state !== "queued";

/** @param {Act} act */
const isFinal = (act) => act.state === "applied" || act.state === "dropped";

/**
 * @param {string} id
 * @param {Partial<Act>} news
 */
function learn(id, news) {
  const isNews = (/** @type {Act} */ act) => !isFinal(act) && (act.state !== news.state || act.note !== news.note);
  update((all) => all.map((act) => (act.id === id && isNews(act) ? { ...act, ...news, changedAt: Date.now() } : act)));
  setTimeout(changed, NEWS_MS + 50);
}

/** @param {Receipt} receipt */
const newsIn = ({ state, reason, note, conversation_id: row }) => ({ state, reason, note, row });

/** @param {Refusal} error */
function newsInError({ code, message, details: { receipt, reason, unconfirmed } }) {
  if (unconfirmed) {
    // The rest of that message tells a script how to repeat the act.
    const [note] = message.split(". The act may have happened");
    return { ...(receipt && newsIn(receipt)), state: "unconfirmed", reason, note };
  }
  const state = REFUSALS.includes(code) ? "dropped" : "lost";
  return { ...(receipt ? newsIn(receipt) : { state, reason }), note: message };
}

/** @param {Act} act */
export async function send(act) {
  if (!isKept(act)) return forget(act);
  sending.add(act.id);
  // That the last try did not arrive says nothing of this one.
  learn(act.id, { state: "lost", note: null });
  try {
    learn(act.id, newsIn(await post(`control/${act.method}`, { ...act.params, command_id: act.id })));
  } catch (error) {
    if (error instanceof Refusal) learn(act.id, newsInError(error));
  }
  sending.delete(act.id);
  changed();
}

/**
 * @param {string} method
 * @param {Params} params
 */
export function perform(method, params) {
  // `randomUUID` needs HTTPS.
  const id = `device-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
  const act = { id, method, params, row: params.target ?? "", state: "lost", at: Date.now(), changedAt: Date.now() };
  update((all) => [...all, act]);
  send(act);
  return id;
}

/** @param {Act} act */
export const forget = (act) => update((all) => all.filter(({ id }) => id !== act.id));
export const forgetActs = () => update(() => []);
export const allActs = () => acts;

/** @param {Row} row */
export const actsOf = (row) => acts.filter((act) => act.row === row.id || row.aliases.includes(act.row));

/** @param {Act} act */
async function ask({ id, changedAt }) {
  try {
    learn(id, newsIn(await post("control/command.get", { command_id: id })));
  } catch (error) {
    const isUnknown = error instanceof Refusal && error.code === "not_found";
    const act = stored().find((known) => known.id === id);
    if (isUnknown && act?.state === "lost" && act.changedAt === changedAt && !sending.has(id))
      learn(id, { state: "missing" });
  }
}

async function askAround() {
  round += 1;
  const isDue = (/** @type {Act} */ act) => round % 5 === 0 || Date.now() - act.changedAt < EAGER_MS;
  const open = acts.filter((act) => !isFinal(act) && !sending.has(act.id) && isDue(act));
  if (store.link === "live" && !document.hidden) await Promise.all(open.map(ask));
  setTimeout(askAround, ASK_MS);
}

setTimeout(askAround, ASK_MS);
addEventListener("storage", (event) => {
  if (event.key !== "spyglass.device.acts") return;
  acts = stored();
  changed();
});
