// Highlights what a search found. The phrase is matched as loosely as in src/transcript/search.rs.

/** @param {string} word */
const patternOf = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/['’]/g, "['’]");

/** @param {Element} element */
function textNodesIn(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  return texts;
}

/**
 * Marks the phrase where it first occurs in `element`, and returns the first of the marks.
 * @param {Element} element
 * @param {string} phrase
 */
export function highlightPhrase(element, phrase) {
  const texts = textNodesIn(element);
  const whole = texts.map((text) => text.data).join("");
  // There is no white space between two blocks, and Markdown marks in the phrase are not on the page.
  const find = (/** @type {string} */ words) => new RegExp(words.split(/\s+/).map(patternOf).join("\\s*"), "iu");
  const found = find(phrase).exec(whole) ?? find(phrase.replace(/[*`~]/g, "")).exec(whole);
  if (!found) return undefined;
  const marks = [];
  let start = found.index;
  for (const text of texts) {
    const from = Math.max(start, 0);
    const to = Math.min(start + found[0].length, text.length);
    start -= text.length;
    if (from >= to) continue;
    const range = new Range();
    range.setStart(text, from);
    range.setEnd(text, to);
    const mark = document.createElement("mark");
    range.surroundContents(mark);
    marks.push(mark);
  }
  return marks.at(0);
}
