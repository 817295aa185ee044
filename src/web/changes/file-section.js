// One changed file: a heading with its counts and its tick, and below that its diff or its images.

import { notifyChange } from "../core/store.js";
import { button, h, patchChildren, setChildren, withCode } from "../ui/dom.js";
import { joinParts, sentence, verbatimLine } from "../ui/text.js";
import { DiffView } from "./diff-view.js";
import { imageFigure } from "./image.js";
import { hasMark, setMark } from "./marks.js";

/** @typedef {import("./reading.js").Reading} Reading */
/** @typedef {import("./reading.js").Part} Part */
/** @typedef {import("./parse-diff.js").DiffLine} DiffLine */
/** @typedef {{ label: string, unplaced: Element[], byLine: Map<DiffLine, Element[]> }} FileAnnotations */
/** @typedef {(file: ChangedFile, diff: Part, line: DiffLine) => void} OnChoose */

/** @type {Record<string, string>} */
const STATUSES = {
  added: "new",
  untracked: "new, untracked",
  deleted: "deleted",
  conflicted: "has conflicts",
  type_changed: "type changed",
};

/** @param {{ message: string }} gap */
export const gapLine = ({ message }) => h("p", "gap", ...withCode(sentence(message)));

/** @type {(added: number, removed: number) => HTMLElement} */
export const counts = (added, removed) =>
  h("span", "counts", added > 0 && h("ins", "", `+${added}`), " ", removed > 0 && h("del", "", `−${removed}`));

/** @type {(reading: Reading, file: ChangedFile) => string} A tick is for the version that was on the screen. */
const viewedMark = (reading, file) => `viewed ${reading.peek(file, "diff")?.version ?? file.version} ${file.path}`;

/** @type {(row: Row, reading: Reading, file: ChangedFile) => boolean} */
export const isViewed = (row, reading, file) => hasMark(row, viewedMark(reading, file));

/** @type {(file: ChangedFile, label?: string) => HTMLElement[]} */
function headingOf(file, label) {
  const [, folder, name] = /^(.*\/)?(.+)$/s.exec(file.path) ?? [];
  const facts = joinParts(
    file.old_path ? `renamed from ${verbatimLine(file.old_path)}` : STATUSES[file.status],
    file.submodule && "submodule",
    file.binary && !file.image && "binary",
  );
  const details = [
    counts(file.added ?? 0, file.removed ?? 0),
    facts && h("span", "", facts),
    file.edited_here && h("span", "edited-here", "edited here"),
    label && h("b", "", label),
  ];
  return [
    h("span", "path", folder && h("span", "", verbatimLine(folder)), h("b", "", verbatimLine(name))),
    h("span", "file-facts", ...details),
  ];
}

/** @param {ChangedFile} file */
function partsOf({ image, status }) {
  /** @type {import("./reading.js").PartKind[]} */
  const kinds = ["diff"];
  if (image && status !== "added" && status !== "untracked") kinds.push("old");
  if (image && status !== "deleted") kinds.push("new");
  return kinds;
}

export class FileSection {
  #toggle = button("", "toggle", () => this.#setOpen(!this.#isOpen));
  #tick = h("input", { type: "checkbox" });
  #body = h("div", "file-body");
  #loading = h("p", "edge", "Loading…");
  #heading = h("h2", "", this.#toggle, h("label", "", this.#tick, "Viewed"));
  #element = h("section", "changed-file", this.#heading);
  /** @type {WeakMap<Part, { element: HTMLElement, view?: DiffView }>} */
  #built = new WeakMap();
  #isOpen;
  #onChoose;

  /**
   * @param {boolean} isOpen
   * @param {?OnChoose} onChoose
   */
  constructor(isOpen, onChoose) {
    this.#isOpen = isOpen;
    this.#onChoose = onChoose;
  }

  /** @type {(row: Row, reading: Reading, file: ChangedFile, annotations?: FileAnnotations) => HTMLElement} */
  render(row, reading, file, annotations) {
    this.#element.dataset.path = file.path;
    this.#toggle.ariaExpanded = String(this.#isOpen);
    patchChildren(this.#toggle, ...headingOf(file, annotations?.label));
    this.#tick.ariaLabel = `Viewed ${verbatimLine(file.path)}`;
    this.#tick.checked = isViewed(row, reading, file);
    this.#tick.onchange = () => {
      setMark(row, viewedMark(reading, file), this.#tick.checked);
      if (this.#tick.checked) this.#setOpen(false);
    };
    if (this.#isOpen) this.#renderBody(reading, file, annotations);
    setChildren(this.#element, this.#heading, this.#isOpen && this.#body);
    return this.#element;
  }

  /** @type {(reading: Reading, file: ChangedFile, annotations?: FileAnnotations) => void} */
  #renderBody(reading, file, annotations) {
    const parts = partsOf(file).map((kind) => {
      const part = reading.need(file, kind);
      if (!part) return null;
      const built = this.#built.get(part) ?? this.#build(file, kind, part, () => reading.retry(file, kind));
      this.#built.set(part, built);
      built.view?.annotate(annotations?.byLine ?? new Map());
      return built.element;
    });
    const isLoading = parts.includes(null);
    // While a new version is fetched the file keeps its height, so that the reader keeps their place.
    if (!isLoading) this.#body.style.minHeight = "";
    else if (this.#body.querySelector(".hunks")) this.#body.style.minHeight = `${this.#body.offsetHeight}px`;
    setChildren(this.#body, ...(annotations?.unplaced ?? []), ...parts, isLoading && this.#loading);
  }

  /**
   * @param {ChangedFile} file
   * @param {import("./reading.js").PartKind} kind
   * @param {Part} part
   * @param {() => void} retry
   */
  #build(file, kind, part, retry) {
    const { problem, image, lines = [], gaps = [] } = part;
    if (problem) return { element: h("div", "edge", h("p", "", sentence(problem)), button("Try again", "", retry)) };
    if (image && kind !== "diff") return { element: imageFigure(image, kind) };
    const onChoose = this.#onChoose;
    const view = lines.length > 0 ? new DiffView(lines, onChoose && ((line) => onChoose(file, part, line))) : undefined;
    const whyEmpty = file.binary ? "A binary file has no lines to show." : "No lines have changed.";
    const note = !view && gaps.length === 0 && !file.image && h("p", "edge", whyEmpty);
    return { element: h("div", "", ...gaps.map(gapLine), view?.element, note), view };
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    // The heading stays at the top while its file is read, and the next file should follow it there.
    const isStuck = this.#heading.getBoundingClientRect().top > this.#element.getBoundingClientRect().top + 2;
    if (isStuck) this.#element.scrollIntoView();
    this.#isOpen = isOpen;
    notifyChange();
  }
}
