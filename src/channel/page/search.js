// Searching titles and transcripts.

/** @import { Route } from "./route.js" */
/** @import { Matches } from "./types.js" */
import { causeOf, get } from "./api.js";
import { arrange, byId, h, Kept, setText } from "./dom.js";
import { passes } from "./filters.js";
import { amend, linkTo } from "./route.js";
import { RowLink } from "./row.js";
import { changed, findRow, store } from "./store.js";
import { sentence } from "./words.js";

/** A search reads every transcript, so it waits for a pause in the typing. */
const PAUSE_MS = 300;

const input = byId("q", HTMLInputElement);
const view = byId("search", HTMLElement);
/** @type {Kept<RowLink>} */
const links = new Kept();
let typing = 0;
/** @type {{ key: string, abort: AbortController, found?: Matches, problem?: string }} */
let search = { key: "", abort: new AbortController() };

/**
 * @param {string} key
 * @param {string} q
 * @param {string} environment
 */
async function start(key, q, environment) {
  search.abort.abort();
  /** @type {typeof search} */
  const own = (search = { key, abort: new AbortController() });
  if (!q) return;
  try {
    own.found = await get("search", { q, environment }, own.abort.signal);
  } catch (error) {
    own.problem = `The search failed: ${causeOf(error)}. Press Enter to try again.`;
  }
  changed();
}

/**
 * @param {string} snippet
 * @param {string} q
 */
function highlighted(snippet, q) {
  const parts = snippet.split(new RegExp(`(${q.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return h("p", "snippet", ...parts.map((part, index) => (index % 2 ? h("mark", "", part) : part)));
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
  const key = `${route.environment} ${q}`;
  if (key !== search.key) start(key, q, route.environment);
  if (!typing && input.value !== route.q) input.value = route.q;
  view.hidden = !q;
  const items = (search.found?.matches ?? []).flatMap((match, index) => {
    const row = findRow(match.conversation_id);
    if (!row || !passes(row, route)) return [];
    const at = match.cursor ?? "";
    return links
      .get(String(index), () => new RowLink())
      .draw(row, {
        href: linkTo({ c: row.id, view: "", at }),
        isOpen: row.id === route.c && at === route.at,
        namesEnvironment: store.environments.length > 1,
        excerpt: highlighted(match.snippet, q),
      });
  });
  links.sweep();
  arrange(byId("matches", HTMLElement), items);
  setText(byId("search-summary", HTMLElement), q && summary(items.length));
}

function submit() {
  clearTimeout(typing);
  typing = 0;
  amend({ q: input.value });
}

input.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(submit, PAUSE_MS);
});

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  search.key = "";
  submit();
});
