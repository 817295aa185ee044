// Shows transcript entries. A tool call's approval and result are folded into it.

import { attachedNames } from "../ui/attached-names.js";
import { h, KeyedCache, patchChildren, setChildren, setText } from "../ui/dom.js";
import { appendMarkdown, withLinks } from "../ui/markdown.js";
import { requestBlocks } from "../ui/request.js";
import { verbatimLine } from "../ui/text.js";
import { timestamp } from "../ui/time.js";

const FOLDED = new Set(["tool_call", "tool_result", "approval", "reasoning"]);
/** @type {Record<string, string>} */
const NAMES = { reasoning: "Reasoning", tool_result: "Result", approval: "Approval" };
const APPROVAL_PREFIX = "Approval requested: ";
const SUMMARY_LENGTH = 200;
/** This is true of any call without a result. The row may say more. */
const NOT_FINISHED = "not finished";

/** @param {Entry} entry */
const clippedNote = (entry) => entry.clipped && h("p", "gap", "This entry was too long and has been cut.");

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 */
function renderUnfolded(element, entry) {
  if (entry.kind !== "message") {
    return patchChildren(
      element,
      h("p", entry.outcome === "failed" ? "plain failure" : "plain", entry.text),
      clippedNote(entry),
    );
  }
  patchChildren(
    element,
    h("div", "muted", h("b", "", entry.role === "user" ? "You" : "Agent"), " ", entry.at && timestamp(entry.at)),
    entry.markdown ? appendMarkdown(h("div", "markdown"), entry.markdown) : h("p", "plain", ...withLinks(entry.text)),
    attachedNames(entry.attachments),
    clippedNote(entry),
  );
}

/** @param {Entry} entry A question starts unfolded, since it and its answer are part of the conversation. */
const createFold = (entry) => h("details", { open: Boolean(entry.questions) }, h("summary"), h("div"));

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
  return entry.outcome && entry.outcome !== "running" ? entry.outcome : NOT_FINISHED;
}

/**
 * @param {Entry} part
 * @param {Entry} first The part is folded into this entry.
 */
function blocksOf(part, first) {
  if (part.kind === "notice") return [];
  if (part.kind === "reasoning") return [h("pre", "", part.text), clippedNote(part)];
  if (part.kind === "approval" && part.text.startsWith(APPROVAL_PREFIX)) {
    const text = part.text.slice(APPROVAL_PREFIX.length);
    const isRepeat = text === first.text && part.diff === first.diff && !part.facts;
    return [h("b", "", "Approval requested"), ...(isRepeat ? [] : requestBlocks({ ...part, text })), clippedNote(part)];
  }
  if (part.kind !== "tool_result") return [...requestBlocks(part), clippedNote(part)];
  return [h("b", "", first.questions ? "Answer" : "Result"), h("pre", "", part.text || "(empty)"), clippedNote(part)];
}

/**
 * @param {HTMLElement} element
 * @param {Entry} entry
 * @param {Entry[]} later
 */
function renderFolded(element, entry, later) {
  const [summary, body] = element.children;
  const outcome = outcomeOf(entry, later);
  const start = verbatimLine(entry.text.slice(0, SUMMARY_LENGTH));
  patchChildren(
    summary,
    h("b", "", NAMES[entry.kind] ?? entry.tool ?? "Tool"),
    h("code", "", start),
    outcome && h("span", `outcome ${outcome}`, outcome),
  );
  patchChildren(body, ...[entry, ...later].flatMap((part) => blocksOf(part, entry)));
}

/**
 * Groups each call with its approval and result. An entry whose call is on an older page stands alone.
 * @param {Iterable<Entry>} entries
 */
function groupByCall(entries) {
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
  /** @type {KeyedCache<{ element: HTMLElement, rendered: Entry[] }>} */
  #items = new KeyedCache();
  /** @type {Map<string, HTMLElement>} */
  #byId = new Map();
  /** @type {{ entry: Entry, element: HTMLElement, isInLastTurn: boolean }[]} */
  #unfinishedCalls = [];

  /** @param {Iterable<Entry>} entries */
  render(entries) {
    this.#byId.clear();
    this.#unfinishedCalls = [];
    const elements = groupByCall(entries).map((parts) => {
      const [entry, ...later] = parts;
      const isFolded = FOLDED.has(entry.kind);
      const item = this.#items.get(`${entry.kind} ${entry.id}`, () => ({
        element: isFolded ? createFold(entry) : h("div", `${entry.kind} ${entry.role}`),
        rendered: [],
      }));
      if (parts.some((part, index) => part !== item.rendered[index])) {
        if (isFolded) renderFolded(item.element, entry, later);
        else renderUnfolded(item.element, entry);
        item.element.dataset.id = entry.id;
        item.rendered = parts;
      }
      if (entry.kind === "message" && entry.role === "user" && !entry.steering) {
        for (const call of this.#unfinishedCalls) call.isInLastTurn = false;
      }
      if (entry.kind === "tool_call" && outcomeOf(entry, later) === NOT_FINISHED) {
        this.#unfinishedCalls.push({ entry, element: item.element, isInLastTurn: true });
      }
      for (const { id } of parts) this.#byId.set(id, item.element);
      return item.element;
    });
    this.#items.prune();
    setChildren(this.element, ...elements);
  }

  /** @param {?Row} row It is null unless the newest entries are shown, and the row is current. */
  labelUnfinishedCalls(row) {
    const isOnlyCall = this.#unfinishedCalls.filter((call) => call.isInLastTurn).length === 1;
    for (const { entry, element, isInLastTurn } of this.#unfinishedCalls) {
      const isAskedAbout = isOnlyCall || row?.requests.some(({ text }) => text === entry.text);
      let label = NOT_FINISHED;
      if (isInLastTurn && row?.status === "working") label = "running";
      if (isInLastTurn && row?.status === "blocked" && isAskedAbout) label = "waiting";
      const outcome = element.querySelector("summary > .outcome");
      if (outcome) setText(outcome, label);
    }
  }

  /** @param {string} id */
  elementOf(id) {
    return this.#byId.get(id);
  }
}
