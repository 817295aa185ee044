// How transcript entries look. A call's approval and result are folded into it.

/** @import { Entry } from "../types.js" */
import { moment } from "../core/clock.js";
import { arrange, fill, h, Kept, verbatim } from "../ui/dom.js";
import { appendMarkdown, withLinks } from "./markdown.js";
import { askedBlocks } from "../ui/request.js";

const FOLDED = new Set(["tool_call", "tool_result", "approval", "reasoning"]);
/** @type {Record<string, string>} */
const NAMES = { reasoning: "Reasoning", tool_result: "Result", approval: "Approval" };
const APPROVAL_PREFIX = "Approval requested: ";
const SUMMARY_LENGTH = 200;

/** @param {Entry} entry */
const cutNote = (entry) => entry.clipped && h("p", "gap", "This entry was too long and has been cut.");

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 */
function drawOpen(element, entry) {
  if (entry.kind !== "message") {
    return fill(element, h("p", entry.outcome === "failed" ? "plain failure" : "plain", entry.text), cutNote(entry));
  }
  fill(
    element,
    h("div", "muted", h("b", "", entry.role === "user" ? "You" : "Agent"), " ", entry.at && moment(entry.at)),
    entry.markdown ? appendMarkdown(h("div", "markdown"), entry.markdown) : h("p", "plain", ...withLinks(entry.text)),
    cutNote(entry),
  );
}

/** @param {Entry} entry */
function foldFor(entry) {
  const fold = h("details", "", h("summary"), h("div"));
  // A question and its answer are part of the conversation.
  fold.open = Boolean(entry.questions);
  return fold;
}

/**
 * The entry's own `outcome` is as old as its page, so what came since counts first.
 * @param {Entry} entry
 * @param {Entry[]} later
 */
function outcomeOf(entry, later) {
  if (entry.kind === "reasoning") return "";
  const last = later.at(-1) ?? entry;
  if (last.kind === "notice") return "interrupted";
  if (last.kind === "tool_result") return last.outcome ?? "";
  if (last.kind === "approval" && last.outcome === "running") return "not answered";
  if (last.kind === "approval" && last.outcome === "rejected") return "rejected";
  return entry.outcome && entry.outcome !== "running" ? entry.outcome : "no result";
}

/**
 * @param {Entry} part
 * @param {Entry} first The entry that it is folded into.
 * @returns {(HTMLElement | false | "" | null | undefined)[]}
 */
function blocksOf(part, first) {
  if (part.kind === "notice") return [];
  if (part.kind === "reasoning") return [h("pre", "", part.text), cutNote(part)];
  if (part.kind === "approval" && part.text.startsWith(APPROVAL_PREFIX)) {
    const text = part.text.slice(APPROVAL_PREFIX.length);
    const isRepeat = text === first.text && part.diff === first.diff;
    return [h("b", "", "Approval requested"), ...(isRepeat ? [] : askedBlocks({ ...part, text })), cutNote(part)];
  }
  if (part.kind !== "tool_result") return [...askedBlocks(part), cutNote(part)];
  return [h("b", "", first.questions ? "Answer" : "Result"), h("pre", "", part.text || "(empty)"), cutNote(part)];
}

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 * @param {Entry[]} later
 */
function drawFolded(element, entry, later) {
  const [summary, body] = element.children;
  const outcome = outcomeOf(entry, later);
  const start = verbatim(entry.text.slice(0, SUMMARY_LENGTH)).replaceAll("\n", "↵");
  fill(
    summary,
    h("b", "", NAMES[entry.kind] ?? entry.tool ?? "Tool"),
    h("code", "", start),
    outcome && h("span", `outcome ${outcome}`, outcome),
  );
  fill(body, ...[entry, ...later].flatMap((part) => blocksOf(part, entry)));
}

/**
 * Each entry with the later ones that tell its fate. One whose call is on an older page stands alone.
 * @param {Iterable<Entry>} entries
 */
function paired(entries) {
  /** @type {Map<string, Entry[]>} */
  const open = new Map();
  const items = [];
  for (const entry of entries) {
    const id = entry.tool_call_id ?? "";
    const call = entry.kind !== "tool_call" && open.get(id);
    if (call) {
      call.push(entry);
      continue;
    }
    if (entry.kind === "notice" && entry.outcome) {
      for (const parts of open.values()) {
        if (parts.every(({ kind }) => kind === "tool_call" || kind === "approval")) parts.push(entry);
      }
    }
    const item = [entry];
    items.push(item);
    if (id) open.set(id, item);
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
      const [entry, ...later] = parts;
      const isFolded = FOLDED.has(entry.kind);
      const item = this.#kept.get(`${entry.kind} ${entry.id}`, () => ({
        element: isFolded ? foldFor(entry) : h("div", `${entry.kind} ${entry.role}`),
        drawn: [],
      }));
      if (parts.some((part, index) => part !== item.drawn[index])) {
        if (isFolded) drawFolded(item.element, entry, later);
        else drawOpen(item.element, entry);
        item.element.dataset.id = entry.id;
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
