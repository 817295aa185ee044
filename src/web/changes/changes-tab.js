// The tab that shows what has changed in a conversation's working tree.

import { linkTo } from "../core/route.js";
import { findRow } from "../core/rows.js";
import { notifyChange, state } from "../core/store.js";
import { button, h, KeyedCache, patchChildren, setChildren, setText } from "../ui/dom.js";
import { titleOf } from "../ui/labels.js";
import { joinParts, plural, sentence, verbatimLine } from "../ui/text.js";
import { counts, FileSection, gapLine, isViewed } from "./file-section.js";
import { hasMark, setMark } from "./marks.js";
import { Reading } from "./reading.js";

/**
 * A device that may act adds its comments through this.
 * @typedef {object} Annotator
 * @property {import("./file-section.js").OnChoose} choose
 * @property {(row: Row, reading: Reading) => Annotations} annotate
 */
/** @typedef {{ above: OptionalElement, byPath: Map<string, import("./file-section.js").FileAnnotations> }} Annotations */

const FILES_PER_PAGE = 100;
/** A change that is no larger than this is shown unfolded. */
const UNFOLDED = { files: 10, lines: 500 };
const TICK_MS = 1000;
const BRANCH_MARK = "scope branch";

/** @type {(files: ChangedFile[], key: "added" | "removed") => number} */
const total = (files, key) => files.reduce((sum, file) => sum + (file[key] ?? 0), 0);

/** @param {string} base */
const nameOfBase = (base) => (/^[0-9a-f]{40,}$/.test(base) ? base.slice(0, 8) : verbatimLine(base));

/** @param {string[]} ids */
function sharedNotice(ids) {
  const links = ids.flatMap((id, index) => {
    const row = findRow(id);
    const link = h("a", { href: linkTo({ c: id, view: "", at: "" }) }, row ? titleOf(row) : id.slice(0, 8));
    return index > 0 ? [", ", link] : [link];
  });
  const who = ids.length === 1 ? "Another agent works" : "Other agents work";
  return h("p", "shared-checkout", `${who} in this checkout, so some changes may not be this one's: `, ...links);
}

/** @type {(row: Row, reading: Reading, changes: Changes) => OptionalElement[]} */
function summaryOf(row, reading, { scope, branch, base, files, gaps }) {
  // Another agent may join without changing a file.
  const sharedWith = reading.latest?.shared_with ?? [];
  const viewed = files.filter((file) => isViewed(row, reading, file)).length;
  const place = joinParts(
    branch ? `on ${verbatimLine(branch)}` : "on no branch",
    scope === "branch" && base && `since ${nameOfBase(base)}`,
  );
  const nothing = scope === "branch" ? "No changes" : "Nothing is uncommitted";
  const size = files.length > 0 ? plural(files.length, "file") : nothing;
  const lines = counts(total(files, "added"), total(files, "removed"));
  const rest = h("span", "muted", joinParts(place, viewed > 0 && `${viewed} viewed`));
  return [
    h("p", "totals", h("b", "", size), " ", lines, " ", rest),
    sharedWith.length > 0 && sharedNotice(sharedWith),
    ...gaps.map(gapLine),
  ];
}

export class ChangesTab {
  #scopeButtons = {
    uncommitted: button("Uncommitted", "uncommitted", () => this.#setScope("uncommitted")),
    branch: button("Whole branch", "branch", () => this.#setScope("branch")),
  };
  #scopes = h("div", { className: "scopes", role: "group", ariaLabel: "Scope" }, ...Object.values(this.#scopeButtons));
  #refresh = button("", "refresh", () => this.#reading.refresh());
  /** This floats above the text, so that nothing moves when it appears. */
  #notice = h("div", { className: "outdated", role: "status" });
  #summary = h("div", "overview");
  #offer = button("", "offer", () => this.#setScope("branch"));
  #retry = button("Try again", "retry-list", () => this.#reading.refresh());
  #more = button("", "more-files", () => {
    this.#fileLimit += FILES_PER_PAGE;
    notifyChange();
  });
  #files = h("div", "changed-files");
  element = h("div", "changes");
  /** @type {KeyedCache<FileSection>} */
  #sections = new KeyedCache();
  #fileLimit = FILES_PER_PAGE;
  #scrollTop = 0;
  #timer = 0;
  #panel;
  #row;
  #status;
  #reading;
  #annotator;

  /**
   * @param {HTMLElement} panel
   * @param {Row} row
   * @param {Annotator} [annotator]
   */
  constructor(panel, row, annotator) {
    this.#panel = panel;
    this.#row = row;
    this.#status = row.status;
    this.#annotator = annotator;
    this.#reading = new Reading(hasMark(row, BRANCH_MARK) ? "branch" : "uncommitted");
  }

  show() {
    this.#panel.scrollTop = this.#scrollTop;
    this.#reading.checkSoon();
    this.#timer = setInterval(() => this.#fetchNext(), TICK_MS);
  }

  hide() {
    this.#scrollTop = this.#panel.scrollTop;
    clearInterval(this.#timer);
  }

  /** @type {Tab["render"]} */
  render(_state, row) {
    const reading = this.#reading;
    const { shown, latest, problem } = reading;
    // The end of a turn is when the reader most needs to know.
    if (row.status !== this.#status) reading.checkSoon();
    this.#status = row.status;
    this.#row = row;
    for (const [scope, element] of Object.entries(this.#scopeButtons)) {
      element.ariaPressed = String(scope === reading.scope);
    }
    const waiting = state.connection === "lost" ? "Not connected." : "Loading…";
    if (shown) patchChildren(this.#summary, ...summaryOf(row, reading, shown));
    else patchChildren(this.#summary, h("p", "edge", problem ? sentence(problem.message) : waiting));
    const commits = shown?.scope === "uncommitted" ? shown.commits : 0;
    setText(this.#offer, `Not shown here: ${plural(commits, "commit")} on this branch. Show the whole branch ›`);
    this.#renderNotice();
    const annotations = this.#annotator?.annotate(row, reading);
    const unlisted = this.#renderFiles(row, shown?.files ?? [], annotations?.byPath);
    setText(this.#more, `Show more (${plural(unlisted, "file")} left)`);
    const hasNoGit = !latest && ["not_a_repository", "git_missing"].includes(problem?.reason ?? "");
    setChildren(
      this.element,
      this.#notice,
      !hasNoGit && this.#scopes,
      this.#summary,
      !shown && problem && this.#retry,
      commits > 0 && this.#offer,
      annotations?.above,
      this.#files,
      unlisted > 0 && this.#more,
    );
    this.#fetchNext();
  }

  #renderNotice() {
    const { shown, problem, isOutdated, isRefreshing } = this.#reading;
    let text = isOutdated ? "The files have changed. Show the latest" : "";
    if (problem) text = `This may be out of date: ${problem.message}. Try again`;
    setText(this.#refresh, isRefreshing ? "Loading…" : text);
    setChildren(this.#notice, shown && text && this.#refresh);
  }

  /** @type {(row: Row, files: ChangedFile[], byPath?: Annotations["byPath"]) => number} Returns how many are left out. */
  #renderFiles(row, files, byPath) {
    const reading = this.#reading;
    const isSmall = files.length <= UNFOLDED.files && total(files, "added") + total(files, "removed") <= UNFOLDED.lines;
    const listed = files.filter((file, index) => index < this.#fileLimit || byPath?.has(file.path));
    const elements = listed.map((file) => {
      const annotations = byPath?.get(file.path);
      const create = () => {
        const isOpen = (isSmall || annotations !== undefined) && !isViewed(row, reading, file);
        return new FileSection(isOpen, this.#annotator?.choose ?? null);
      };
      return this.#sections.get(file.path, create).render(row, reading, file, annotations);
    });
    this.#sections.prune();
    setChildren(this.#files, ...elements);
    return files.length - listed.length;
  }

  /** Each request runs git, so none is made unless somebody is looking. */
  #fetchNext() {
    if (!document.hidden && state.connection === "live") this.#reading.fetchNext(this.#row.id);
  }

  /** @param {Changes["scope"]} scope */
  #setScope(scope) {
    if (scope === this.#reading.scope) return;
    this.#reading = new Reading(scope);
    this.#fileLimit = FILES_PER_PAGE;
    setMark(this.#row, BRANCH_MARK, scope === "branch");
  }
}

/** @type {(panel: HTMLElement, row: Row) => Tab} */
export const createTab = (panel, row) => new ChangesTab(panel, row);
