// Searching titles and transcripts.

/** @import { Route } from "../core/route.js" */
/** @import { Match, Matches } from "../types.js" */
import { causeOf, get } from "../core/api.js";
import { moment } from "../core/clock.js";
import { arrange, button, byId, h, Kept, setText } from "../ui/dom.js";
import { passes } from "../list/filters.js";
import { markPhrase } from "../ui/highlight.js";
import { advance, amend, linkTo, retreat, route as currentRoute } from "../core/route.js";
import { RowLink } from "../ui/row.js";
import { changed, findRow, store } from "../core/store.js";
import { sentence } from "../ui/labels.js";

/** A search reads every transcript, so it waits for a pause in the typing. */
const PAUSE_MS = 300;
/** @type {Record<string, string>} */
const SOURCES = { tool_call: "Tool call", tool_result: "Error", approval: "Approval", notice: "Notice" };

const input = byId("q", HTMLInputElement);
const view = byId("search", HTMLElement);
const retry = button("Try again", repeat);
/** @type {Kept<{ link: RowLink, excerpt: HTMLElement }>} */
const results = new Kept();
let typing = 0;
/** @type {{ key: string, abort: AbortController, snapshots: number, found?: Matches, problem?: string }} */
let search = { key: "", abort: new AbortController(), snapshots: 0 };

/**
 * @param {string} key
 * @param {Record<string, string>} params
 */
async function start(key, params) {
  search.abort.abort();
  /** @type {typeof search} */
  const own = (search = { key, abort: new AbortController(), snapshots: store.snapshots });
  if (!params.q) return;
  try {
    own.found = await get("search", params, own.abort.signal);
  } catch (error) {
    own.problem = `The search failed: ${causeOf(error)}.`;
  }
  changed();
}

function repeat() {
  search.key = "";
  changed();
}

/**
 * Who said it, when, and the words around it.
 * @param {Match} match
 * @param {string} q
 */
function excerptOf({ snippet, cursor, kind, role, at }, q) {
  const words = h("p", "snippet", snippet);
  markPhrase(words, q);
  const speaker = kind && (SOURCES[kind] ?? (role === "user" ? "You" : "Agent"));
  return h("div", "", h("p", "said muted", h("b", "", cursor ? speaker : "Title"), " ", at && moment(at)), words);
}

/** @param {number} shown */
function summary(shown) {
  const { found, problem } = search;
  if (!found) return problem ?? "Searching…";
  const left = found.matches.length - shown;
  return [
    shown === 1 ? "1 match." : `${shown || "No"} matches.`,
    left > 0 && `${left} more ${store.hasEnded ? "left out by the filters" : "still loading"}.`,
    !found.complete && "The search is incomplete.",
    ...found.gaps.map((gap) => sentence(gap.message)),
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Route} route */
export function drawSearch(route) {
  const q = store.link === "signed_out" ? "" : route.q.trim();
  const params = { q, environment: route.environment, provider: route.provider, status: route.status };
  const key = JSON.stringify(params);
  const isBackInContact = search.problem && search.snapshots !== store.snapshots;
  if (key !== search.key || isBackInContact) start(key, params);
  if (!typing && input.value !== route.q) input.value = route.q;
  view.hidden = !q;
  document.body.classList.toggle("searching", Boolean(q));
  retry.hidden = !search.problem;
  const items = (search.found?.matches ?? []).flatMap((match, index) => {
    const row = findRow(match.conversation_id);
    if (!row || !passes(row, route)) return [];
    const at = match.cursor ?? "";
    const { link, excerpt } = results.get(String(index), () => ({ link: new RowLink(), excerpt: excerptOf(match, q) }));
    return link.draw(row, {
      href: linkTo({ c: row.id, view: "", at }, route),
      isOpen: row.id === route.c && at === route.at,
      namesEnvironment: store.environments.length > 1,
      excerpt,
    });
  });
  results.sweep();
  arrange(byId("matches", HTMLElement), items);
  setText(byId("search-summary", HTMLElement), q && summary(items.length));
}

/** The results are one step from the list, however the words change. */
function submit() {
  clearTimeout(typing);
  typing = 0;
  const q = input.value;
  if (!q) retreat({ q });
  else if (currentRoute().q) amend({ q });
  else advance({ q });
}

view.append(retry);

input.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(submit, PAUSE_MS);
});

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  submit();
  repeat();
});
