// Finds the words that differ between a removed line and the line that took its place.

/** @typedef {import("./parse-diff.js").DiffLine} DiffLine */
/** @typedef {{ text: string, isChanged: boolean }} Piece */

const WORD = /[\p{L}\p{M}\p{N}_]+|\s+|[^]/gu;
/** Comparing takes time in proportion to the product of two lengths, so a longer difference is marked whole. */
const MAX_COMPARISONS = 10_000;
const MAX_LINE_LENGTH = 20_000;
/** Lines that share less than this are not versions of each other, and marks would only be noise. */
const MIN_SHARED = 0.45;
/** A removed line is compared with this many added ones. */
const LOOK_AHEAD = 4;

/** @type {(words: string[]) => Piece[]} */
const asChanged = (words) => words.map((text) => ({ text, isChanged: true }));

/** @type {(a: Piece[], b: Piece[]) => void} Clears the marks of a longest common subsequence. */
function unmarkCommon(a, b) {
  if (a.length * b.length > MAX_COMPARISONS) return;
  const width = b.length + 1;
  const lengths = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      const isSame = a[i].text === b[j].text;
      lengths[at] = isSame ? lengths[at + width + 1] + 1 : Math.max(lengths[at + width], lengths[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i].text === b[j].text) {
      a[i++].isChanged = false;
      b[j++].isChanged = false;
    } else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
}

/** @param {Piece[]} words A space between two changed words is marked too, so that they read as one change. */
function joinWords(words) {
  /** @type {Piece[]} */
  const pieces = [];
  words.forEach(({ text, isChanged }, index) => {
    const isMarked = isChanged || Boolean(text === " " && words[index - 1]?.isChanged && words[index + 1]?.isChanged);
    const last = pieces.at(-1);
    if (last?.isChanged === isMarked) last.text += text;
    else pieces.push({ text, isChanged: isMarked });
  });
  return pieces;
}

/** @param {Piece[]} words */
const lengthWithoutSpaces = (words) => words.reduce((sum, { text }) => sum + text.trim().length, 0);

/** @type {(before: string, after: string) => ?Piece[][]} Returns null for lines that have too little in common. */
function compare(before, after) {
  if (before.length + after.length > MAX_LINE_LENGTH) return null;
  const a = asChanged(before.match(WORD) ?? []);
  const b = asChanged(after.match(WORD) ?? []);
  const shorter = Math.min(a.length, b.length);
  let start = 0;
  while (start < shorter && a[start].text === b[start].text) start++;
  let end = 0;
  while (start + end < shorter && a[a.length - 1 - end].text === b[b.length - 1 - end].text) end++;
  for (const words of [a, b]) {
    for (const word of [...words.slice(0, start), ...words.slice(words.length - end)]) word.isChanged = false;
  }
  unmarkCommon(a.slice(start, a.length - end), b.slice(start, b.length - end));
  const shared = lengthWithoutSpaces(a.filter((word) => !word.isChanged));
  return 2 * shared >= MIN_SHARED * (lengthWithoutSpaces(a) + lengthWithoutSpaces(b))
    ? [joinWords(a), joinWords(b)]
    : null;
}

/** @type {(removed: DiffLine[], added: DiffLine[], marks: Map<DiffLine, Piece[]>) => void} */
function pairLines(removed, added, marks) {
  let first = 0;
  removed.forEach((line, index) => {
    // Where as many lines were added as removed, each most likely replaces the one at its own place.
    if (removed.length === added.length) first = Math.max(first, index);
    for (let at = first; at < Math.min(added.length, first + LOOK_AHEAD); at++) {
      const pieces = compare(line.text, added[at].text);
      if (!pieces) continue;
      marks.set(line, pieces[0]).set(added[at], pieces[1]);
      first = at + 1;
      return;
    }
  });
}

/** @param {DiffLine[]} lines Returns the pieces of each line that has a counterpart. */
export function markChangedWords(lines) {
  /** @type {Map<DiffLine, Piece[]>} */
  const marks = new Map();
  const rest = lines.filter((line) => line.kind !== "note");
  for (let at = 0; at < rest.length;) {
    const start = at;
    while (rest[at]?.kind === "removed") at++;
    const middle = at;
    while (rest[at]?.kind === "added") at++;
    if (at === start) at++;
    else pairLines(rest.slice(start, middle), rest.slice(middle, at), marks);
  }
  return marks;
}
