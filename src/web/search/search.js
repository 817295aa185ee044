// The search field, and its results from titles and transcripts.

import { describeError, get } from "../core/api.js";
import { linkTo, parseRoute, pushRoute, replaceRoute, returnToRoute } from "../core/route.js";
import { findRow } from "../core/rows.js";
import { notifyChange } from "../core/store.js";
import { matchesFilters } from "../list/filters.js";
import { byId, h, KeyedCache, setChildren, setText } from "../ui/dom.js";
import { highlightPhrase } from "../ui/highlight.js";
import { sentence } from "../ui/text.js";
import { timestamp } from "../ui/time.js";

/** A search reads every transcript, so it waits for a pause in the typing. */
const DEBOUNCE_MS = 300;
/** Each tap on "Show more" asks for the next of these numbers of matches. The last is the most that there can be. */
const LIMITS = [100, 400, 1000];
/** @type {Record<string, string>} */
const SOURCES = { tool_call: "Tool call", tool_result: "Error", approval: "Approval", notice: "Notice" };

/**
 * @param {SearchResult["matches"][number]} match
 * @param {string} query
 */
function createExcerpt({ snippet, cursor, kind, role, at }, query) {
  const text = h("p", "snippet", snippet);
  highlightPhrase(text, query);
  const speaker = kind && (SOURCES[kind] ?? (role === "user" ? "You" : "Agent"));
  return h(
    "div",
    "",
    h("p", "said muted", h("b", "", cursor ? speaker : "Title or name"), " ", at && timestamp(at)),
    text,
  );
}

/**
 * @param {State} state
 * @param {number} shownCount
 */
function summarize({ search: { result, problem }, includesEnded }, shownCount) {
  if (problem || !result) return problem ?? "Searching…";
  const hiddenCount = result.matches.length - shownCount;
  const sentences = [
    shownCount === 1 ? "1 match." : `${shownCount || "No"} matches.`,
    hiddenCount > 0 && `${hiddenCount} more ${includesEnded ? "left out by the filters" : "still loading"}.`,
    !result.complete && "The search is incomplete.",
    ...result.gaps.map((gap) => sentence(gap.message)),
  ];
  return sentences.filter(Boolean).join(" ");
}

export class Search {
  #input = byId("q", HTMLInputElement);
  /** @type {KeyedCache<{ item: ListItem, excerpt: Element }>} */
  #results = new KeyedCache();
  #request = new AbortController();
  #debounceTimer = 0;
  #mustRepeat = false;
  #wantsMore = false;
  #createItem;

  /** @param {() => ListItem} createItem */
  constructor(createItem) {
    this.#createItem = createItem;
    byId("search-retry").addEventListener("click", () => this.#repeat());
    byId("search-more").addEventListener("click", () => {
      this.#wantsMore = true;
      this.#repeat();
    });
    this.#input.addEventListener("input", () => {
      clearTimeout(this.#debounceTimer);
      this.#debounceTimer = setTimeout(() => this.#submit(), DEBOUNCE_MS);
    });
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      this.#submit();
      this.#repeat();
    });
  }

  /** @param {State} state */
  render(state) {
    const { route } = state;
    const query = state.connection === "signed_out" ? "" : route.q.trim();
    this.#fetchIfNeeded(state, query);
    const items = (state.search.result?.matches ?? []).flatMap((match) => {
      const row = findRow(match.conversation_id);
      if (!row || !matchesFilters(row, route)) return [];
      const create = () => ({ item: this.#createItem(), excerpt: createExcerpt(match, query) });
      const { item, excerpt } = this.#results.get(`${query} ${row.id} ${match.cursor}`, create);
      const at = match.cursor ?? "";
      const href = linkTo({ c: row.id, view: "", at });
      const isOpen = row.id === route.c && at === route.at;
      return item.render(state, { row, href, isOpen, showsEnvironment: true, excerpt });
    });
    this.#results.prune();
    if (!this.#debounceTimer && this.#input.value !== route.q) this.#input.value = route.q;
    document.body.classList.toggle("searching", Boolean(query));
    byId("search").hidden = !query;
    byId("search-retry").hidden = !state.search.problem;
    const hasMore = state.search.result?.gaps.some(({ kind }) => kind === "match_limit");
    byId("search-more").hidden = !hasMore || state.search.limit === LIMITS.at(-1);
    setChildren(byId("matches"), ...items);
    setText(byId("search-summary"), query && summarize(state, items.length));
  }

  /**
   * @param {State} state
   * @param {string} query
   */
  async #fetchIfNeeded(state, query) {
    const { environment, provider, status } = state.route;
    const params = { q: query, environment, provider, status };
    /** @type {State["search"]} */
    const search = { key: JSON.stringify(params), snapshotCount: state.snapshotCount };
    const isBackInContact = state.search.problem && state.search.snapshotCount !== state.snapshotCount;
    if (search.key === state.search.key && !isBackInContact && !this.#mustRepeat) return;
    const shown = search.key === state.search.key ? state.search : null;
    const step = LIMITS.indexOf(shown?.limit ?? LIMITS[0]) + Number(this.#wantsMore);
    search.limit = LIMITS[Math.min(step, LIMITS.length - 1)];
    // The matches so far stay while more are fetched, and with them the reader's position.
    if (this.#wantsMore) search.result = shown?.result;
    state.search = search;
    this.#wantsMore = false;
    this.#mustRepeat = false;
    this.#request.abort();
    this.#request = new AbortController();
    if (!query) return;
    try {
      search.result = await get("search", { ...params, limit: String(search.limit) }, this.#request.signal);
    } catch (error) {
      search.problem = `The search failed: ${describeError(error)}.`;
    }
    notifyChange();
  }

  #repeat() {
    this.#mustRepeat = true;
    notifyChange();
  }

  /** The results are one step of history from the list, however often the query changes. */
  #submit() {
    clearTimeout(this.#debounceTimer);
    this.#debounceTimer = 0;
    const q = this.#input.value;
    if (!q) returnToRoute({ q });
    else if (parseRoute().q) replaceRoute({ q });
    else pushRoute({ q });
  }
}
