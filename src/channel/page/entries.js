// How transcript entries look. A tool's result is folded into its call.

/** @import { Entry } from "./types.js" */
import { arrange, fill, h, Kept } from "./dom.js";
import { appendMarkdown } from "./markdown.js";

const FOLDED = new Set(["tool_call", "tool_result", "reasoning"]);
const SUMMARY_LENGTH = 200;
const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @param {Entry} entry */
const cutNote = (entry) => entry.clipped && h("p", "gap", "This entry was too long and has been cut.");

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 */
function drawOpen(element, entry) {
  if (entry.kind !== "message") return fill(element, h("p", "plain", entry.text), cutNote(entry));
  const time = entry.at && h("time", "", TIME.format(new Date(entry.at)));
  fill(
    element,
    h("div", "muted", h("b", "", entry.role === "user" ? "You" : "Agent"), " ", time),
    entry.markdown ? appendMarkdown(h("div", "markdown"), entry.markdown) : h("p", "plain", entry.text),
    cutNote(entry),
  );
}

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 * @param {Entry[]} results
 */
function drawFolded(element, entry, results) {
  const [summary, body] = element.children;
  const name = entry.kind === "reasoning" ? "Reasoning" : entry.kind === "tool_result" ? "Result" : entry.tool;
  const isOpenEnded = entry.kind === "tool_call" && results.length === 0;
  fill(
    summary,
    h("b", "", name ?? "Tool"),
    h("code", "", entry.text.slice(0, SUMMARY_LENGTH)),
    isOpenEnded && h("span", "", "no result"),
  );
  fill(
    body,
    h("pre", "", entry.text),
    cutNote(entry),
    ...results.flatMap((result) => [h("b", "", "Result"), h("pre", "", result.text || "(empty)"), cutNote(result)]),
  );
}

/**
 * Each entry with the results that belong to it. A result whose call is on an older page stands alone.
 * @param {Iterable<Entry>} entries
 */
function paired(entries) {
  /** @type {Map<string, Entry[]>} */
  const calls = new Map();
  const items = [];
  for (const entry of entries) {
    const call = entry.kind === "tool_result" && calls.get(entry.tool_call_id ?? "");
    if (call) {
      call.push(entry);
      continue;
    }
    const item = [entry];
    items.push(item);
    if (entry.kind === "tool_call" && entry.tool_call_id) calls.set(entry.tool_call_id, item);
  }
  return items;
}

export class EntryList {
  element = h("div", "entries");
  /** @type {Kept<{ element: HTMLElement, drawn: Entry[] }>} */
  #kept = new Kept();
  /** @type {Map<string, HTMLElement>} */
  #byId = new Map();

  /** @param {Iterable<Entry>} entries */
  draw(entries) {
    this.#byId.clear();
    const elements = paired(entries).map((parts) => {
      const [entry, ...results] = parts;
      const isFolded = FOLDED.has(entry.kind);
      const item = this.#kept.get(`${entry.kind} ${entry.id}`, () => ({
        element: isFolded ? h("details", "", h("summary"), h("div")) : h("div", `${entry.kind} ${entry.role}`),
        drawn: [],
      }));
      if (parts.some((part, index) => part !== item.drawn[index])) {
        if (isFolded) drawFolded(item.element, entry, results);
        else drawOpen(item.element, entry);
        item.drawn = parts;
      }
      for (const { id } of parts) this.#byId.set(id, item.element);
      return item.element;
    });
    this.#kept.sweep();
    arrange(this.element, elements);
  }

  /** @param {string} id */
  elementOf(id) {
    return this.#byId.get(id);
  }
}
