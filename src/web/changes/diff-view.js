// Shows the hunks of one file, with line numbers and the changed words marked.

import { button, h, setChildren } from "../ui/dom.js";
import { verbatim, visibleCode } from "../ui/text.js";
import { markChangedWords } from "./changed-words.js";
import { isCode } from "./parse-diff.js";

/** @typedef {import("./parse-diff.js").DiffLine} DiffLine */

/** The browser lays out only the blocks that are near the screen. Small ones spread that work over many frames. */
const BLOCK_LINES = 8;
/** The browser checks at each frame which blocks are near, but skips those in a group that is far away. */
const GROUP_LINES = 24 * BLOCK_LINES;
/** A minified file would otherwise fill many screens with one line. */
const MAX_SHOWN_LENGTH = 500;
/** @type {Record<string, string>} */
const SIGNS = { added: "+", removed: "−" };

/** @param {string} code A symbol is set apart, so that it cannot pass for the same characters typed out. */
function withSymbols(code) {
  if (visibleCode(code) === code) return [code];
  return code.split(/([^\t -~])/u).map((part) => (visibleCode(part) === part ? part : h("i", "", verbatim(part))));
}

/** @type {(pieces: import("./changed-words.js").Piece[], limit: number) => (string | Element)[]} */
function codeContent(pieces, limit) {
  let room = limit;
  return pieces.flatMap(({ text, isChanged }) => {
    const shown = text.slice(0, Math.max(room, 0));
    room -= text.length;
    return isChanged && shown ? [h("mark", "", ...withSymbols(shown))] : withSymbols(shown);
  });
}

/** @type {(line: DiffLine, pieces?: import("./changed-words.js").Piece[]) => HTMLElement} */
function lineElement(line, pieces = [{ text: line.text, isChanged: false }]) {
  const element = h("div", `code-line ${line.kind}`, ...codeContent(pieces, MAX_SHOWN_LENGTH));
  if (isCode(line)) element.dataset.number = `${line.new || line.old}${SIGNS[line.kind] ?? " "}`;
  const hidden = line.text.length - MAX_SHOWN_LENGTH;
  const showAll = () => element.replaceChildren(...codeContent(pieces, Infinity));
  if (hidden > 0) element.append(button(`Show ${hidden.toLocaleString("en")} more characters`, "rest", showAll));
  return element;
}

/** @type {(lines: Element[], size: number, contentOf: (lines: Element[]) => Element[]) => Element[]} */
function inBlocks(lines, size, contentOf) {
  return Array.from({ length: Math.ceil(lines.length / size) }, (_, index) => {
    const own = lines.slice(index * size, (index + 1) * size);
    const block = h("div", "code-block", ...contentOf(own));
    block.style.setProperty("--lines", String(own.length));
    return block;
  });
}

export class DiffView {
  element = h("div", "hunks");
  /** @type {Map<DiffLine, HTMLElement>} */
  #elements = new Map();
  /** @type {Map<DiffLine, HTMLElement>} Each of these stands below its line. */
  #annotations = new Map();

  /**
   * @param {DiffLine[]} lines
   * @param {?(line: DiffLine) => void} onChoose
   */
  constructor(lines, onChoose) {
    const marks = markChangedWords(lines);
    for (const line of lines) this.#elements.set(line, lineElement(line, marks.get(line)));
    const elements = [...this.#elements.values()];
    this.element.append(...inBlocks(elements, GROUP_LINES, (group) => inBlocks(group, BLOCK_LINES, (block) => block)));
    const highest = lines.reduce((most, line) => Math.max(most, line.old, line.new), 10);
    this.element.style.setProperty("--digits", String(String(highest).length));
    if (onChoose) this.#offerChoice(lines.filter(isCode), onChoose);
  }

  /** @param {Map<DiffLine, Element[]>} annotations */
  annotate(annotations) {
    for (const [line, holder] of this.#annotations) {
      if (annotations.has(line)) continue;
      holder.remove();
      this.#annotations.delete(line);
    }
    for (const [line, elements] of annotations) {
      const holder = this.#annotations.get(line) ?? h("div", "annotations");
      if (!holder.parentElement) this.#elements.get(line)?.after(holder);
      this.#annotations.set(line, holder);
      setChildren(holder, ...elements);
    }
  }

  /**
   * The whole diff is one stop for the Tab key, and the arrow keys move within it.
   * @param {DiffLine[]} lines
   * @param {(line: DiffLine) => void} onChoose
   */
  #offerChoice(lines, onChoose) {
    const indexOf = (/** @type {?EventTarget} */ target) =>
      target instanceof Element && !target.closest("button")
        ? lines.findIndex((line) => this.#elements.get(line)?.contains(target))
        : -1;
    const ariaLabel = "Diff. Choose a line with the arrow keys, and press Enter to comment on it";
    Object.assign(this.element, { tabIndex: 0, role: "group", ariaLabel });
    this.element.addEventListener("click", ({ target }) => {
      const line = lines[indexOf(target)];
      // A drag that selects code ends in a click too.
      if (line && !getSelection()?.toString()) onChoose(line);
    });
    this.element.addEventListener("keydown", (event) => {
      const index = indexOf(event.target);
      if (index < 0 && event.target !== this.element) return;
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const next = step && this.#elements.get(lines[index + step]);
      if (next) Object.assign(next, { tabIndex: -1 }).focus();
      else if (event.key === "Enter" && index >= 0) onChoose(lines[index]);
      else return;
      event.preventDefault();
    });
  }
}
