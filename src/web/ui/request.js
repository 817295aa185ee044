// What an agent asks, verbatim and whole: nothing here is clamped, or scrolls by itself.

/** @import { Asked, Question, Request, Row, View } from "../types.js" */
import { arrange, fill, h, Kept, verbatim } from "./dom.js";
import { askLabel, requestsOf } from "./labels.js";

/** @param {string} line */
function changeOf(line) {
  if (line.startsWith("+")) return "added";
  if (line.startsWith("-")) return "removed";
  return line.startsWith("@@") ? "hunk" : "";
}

/**
 * Each line is numbered, so that a line that only wraps cannot pass for two, nor two for one.
 * @param {string} text
 */
function textBlock(text) {
  const lines = verbatim(text).split("\n");
  const kind = lines.length > 1 ? "lines numbered" : "lines";
  return h("pre", kind, ...lines.map((line) => h("span", "", line)));
}

/** @param {string} diff */
function diffBlock(diff) {
  const lines = verbatim(diff).replace(/\n$/, "").split("\n");
  return h("pre", "lines diff", ...lines.map((line) => h("span", changeOf(line), line)));
}

/** @param {Question} question */
function questionBlock({ text, options, multiple, free_text: isFree }) {
  const choice = `${multiple ? "Any of these" : "One of these"}${isFree ? ", or your own words" : ""}`;
  return h(
    "div",
    "question",
    h("p", "plain", verbatim(text)),
    options.length > 0 && h("ol", "", ...options.map((option) => h("li", "plain", verbatim(option)))),
    options.length > 0 && h("p", "muted", choice),
  );
}

/**
 * The text, diff and questions of a request, or of a transcript's entry.
 * @param {Asked} asked
 * @param {boolean} [withQuestions] False where a form shows them.
 */
export function askedBlocks({ text, diff, questions = [] }, withQuestions = true) {
  const repeatsQuestions = text === questions.map((question) => question.text).join("\n");
  const blocks = withQuestions ? questions.map(questionBlock) : [];
  return [!repeatsQuestions && textBlock(text), diff && diffBlock(diff), ...blocks];
}

export class RequestCard {
  #content = h("div");
  /** Whatever is appended comes after the last line of the request. */
  element = h("article", "request", this.#content);

  /**
   * @param {Request} request
   * @param {string} place Such as "1 of 2", or empty.
   * @param {boolean} [withQuestions]
   */
  draw(request, place, withQuestions) {
    const isUnknown = !request.text && !request.diff && request.questions.length === 0;
    fill(
      this.#content,
      h("div", "bar", h("h2", "", askLabel(request)), place && h("span", "muted", place)),
      ...askedBlocks(request, withQuestions),
      isUnknown && h("p", "", "The agent's record does not say what. Its terminal does."),
      request.clipped && h("p", "gap", "This is too long and has been cut. Read the rest in the agent's terminal."),
    );
    return this.element;
  }
}

/**
 * The tab with every open request.
 * @param {HTMLElement} parent
 * @returns {View}
 */
export function requestsView(parent) {
  const list = h("div", "requests");
  /** @type {Kept<RequestCard>} */
  const cards = new Kept();
  parent.replaceChildren(list);
  parent.scrollTop = 0;
  return {
    /** @param {Row} row */
    update(row) {
      const requests = requestsOf(row);
      const drawn = requests.map((request, index) => {
        const place = requests.length > 1 ? `${index + 1} of ${requests.length}` : "";
        return cards.get(request.id, () => new RequestCard()).draw(request, place);
      });
      cards.sweep();
      arrange(list, drawn.length > 0 ? drawn : [h("p", "edge", "No request is known to be open.")]);
    },
  };
}
