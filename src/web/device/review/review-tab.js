// A device's changes tab. It adds comments to the readers' tab, and hands them to the composer while it is shown.

import { ChangesTab } from "../../changes/changes-tab.js";
import { idsOf } from "../../core/rows.js";
import { button, h, KeyedCache, patchChildren, setChildren, setText } from "../../ui/dom.js";
import { plural } from "../../ui/text.js";
import { copyBubble } from "../conversation/unsent.js";
import { commentsOf, randomId, saveComments } from "../core/drafts.js";
import { mayAct } from "../core/permissions.js";
import { state } from "../core/store.js";
import { askToConfirm, showSheet } from "../ui/sheet.js";
import { toast } from "../ui/toast.js";
import { anchorAt } from "./anchor.js";
import { editComment, quoteLine } from "./editor.js";
import { placeComments } from "./placement.js";
import { reviewPrompt } from "./prompt.js";

/** @typedef {import("./placement.js").Placement} Placement */
/** @typedef {import("../../changes/changes-tab.js").Annotator} Annotator */

/** This is `MAX_PROMPT_BYTES` in src/model/act.rs. */
const MAX_PROMPT_BYTES = 256 << 10;

/** @type {(placement: Placement, isQuoted: boolean) => OptionalElement[]} */
const cardContent = ({ comment, path, number, problem }, isQuoted) => [
  ...(isQuoted ? quoteLine(comment, path, number) : []),
  h("span", "plain comment-text", comment.text),
  problem && h("span", "comment-problem", problem),
];

export class Review {
  /** The composer shows this above its field. */
  summary = button("", "quiet review-summary", () => this.#showAll());
  #hint = h("p", "muted comment-hint", "Tap a line to comment on it.");
  #unlisted = h("div", "unlisted-comments");
  /** @type {KeyedCache<HTMLElement>} */
  #cards = new KeyedCache();
  /** @type {?import("../../changes/reading.js").Reading} */
  #reading = null;
  #row;

  /** @param {Row} row */
  constructor(row) {
    this.#row = row;
  }

  /** @param {Row} row */
  hasCommentsFor(row) {
    return idsOf(row).includes(this.#row.id) && commentsOf(row).length > 0;
  }

  /**
   * Sends every comment through `perform`, which must store them with its act. Returns whether it did.
   * @param {string} remark
   * @param {(text: string, review: SentReview) => void} perform
   */
  send(remark, perform) {
    const comments = commentsOf(this.#row);
    const text = this.#prompt(remark);
    if (new Blob([text]).size > MAX_PROMPT_BYTES) {
      toast.show("This review is longer than a prompt may be (256 KB). Nothing was sent. Shorten it.");
      return false;
    }
    // Two tabs that send the same comments at one moment choose the same id, and the sidecar takes only one.
    const [{ id, refusals = 0 }] = comments;
    perform(text, { id: `review-${id}-${refusals}`, remark, comments });
    saveComments(this.#row, []);
    return true;
  }

  /** @type {Annotator["choose"]} */
  choose = (file, { version, lines = [] }, line) => {
    const known = this.#place().find((placement) => placement.line === line)?.comment;
    const comment = known ?? { id: randomId(), path: file.path, version, text: "", ...anchorAt(lines, line) };
    editComment(this.#row, comment, file.path, line[comment.side]);
  };

  /** @type {Annotator["annotate"]} */
  annotate(row, reading) {
    this.#row = row;
    this.#reading = reading;
    const placements = this.#place();
    /** @type {ReturnType<Annotator["annotate"]>["byPath"]} */
    const byPath = new Map();
    const unlisted = [];
    for (const placement of placements) {
      const { file, line, path } = placement;
      const card = this.#card(placement);
      if (!file) {
        unlisted.push(card);
        continue;
      }
      /** @type {import("../../changes/file-section.js").FileAnnotations} */
      const annotations = byPath.get(path) ?? { label: this.#label(placements, file), unplaced: [], byLine: new Map() };
      byPath.set(path, annotations);
      if (line) annotations.byLine.set(line, [...(annotations.byLine.get(line) ?? []), card]);
      else annotations.unplaced.push(card);
    }
    this.#cards.prune();
    setText(this.summary, `${plural(placements.length, "comment")} to send ›`);
    const hasFiles = Boolean(reading.shown?.files.length);
    setChildren(this.#unlisted, hasFiles && this.#hint, ...unlisted, placements.length > 0 && this.#listButton);
    return { above: this.#unlisted, byPath };
  }

  /** A conversation that cannot be resumed has no composer, and so needs another way to the list. */
  #listButton = button("All comments", "all-comments", () => this.#showAll());

  /** @type {(placements: Placement[], file: ChangedFile) => string} */
  #label(placements, file) {
    const own = placements.filter((placement) => placement.file === file);
    const lost = own.filter((placement) => placement.problem).length;
    return plural(own.length, "comment") + (lost > 0 ? `, ${lost} without a line` : "");
  }

  #place() {
    return this.#reading ? placeComments(this.#reading, commentsOf(this.#row)) : [];
  }

  /** @param {string} remark */
  #prompt(remark) {
    return reviewPrompt(this.#place(), remark, this.#reading?.shown?.root);
  }

  /** @param {Placement} placement */
  #card(placement) {
    const { comment, path, number, line } = placement;
    const card = this.#cards.get(comment.id, () => button("", "comment", () => {}));
    card.onclick = () => editComment(this.#row, comment, path, number);
    patchChildren(card, ...cardContent(placement, !line));
    return card;
  }

  #showAll() {
    const cards = this.#place().map((placement) => {
      const onclick = () => {
        sheet.close();
        editComment(this.#row, placement.comment, placement.path, placement.number);
      };
      return h("button", { className: "comment", type: "button", onclick }, ...cardContent(placement, true));
    });
    const list = h("div", "comment-list", ...cards);
    const discard = button("Delete all", "delete-comments", () => {
      sheet.close();
      const action = () => saveComments(this.#row, []);
      askToConfirm({
        title: "Delete this review?",
        effect: "Its comments are erased unsent.",
        label: "Delete",
        action,
      });
    });
    const copy = button("Copy", "copy", () => copyBubble(list, this.#prompt("")));
    const sheet = showSheet("Your review", list, h("div", "choices", discard, copy));
  }
}

class ReviewTab extends ChangesTab {
  #review;

  /**
   * @param {HTMLElement} panel
   * @param {Row} row
   * @param {Review} review
   */
  constructor(panel, row, review) {
    super(panel, row, review);
    this.#review = review;
    this.element.classList.add("takes-comments");
  }

  show() {
    state.review = this.#review;
    super.show();
  }

  hide() {
    state.review = null;
    super.hide();
  }
}

/** @type {(panel: HTMLElement, row: Row) => Tab} */
export const createTab = (panel, row) =>
  mayAct() || !state.deviceInfo ? new ReviewTab(panel, row, new Review(row)) : new ChangesTab(panel, row);
