// Finds the line of a comment again after its file has changed. Where that would be a guess, it finds none.

/** @typedef {import("../../changes/parse-diff.js").DiffLine} DiffLine */
/** @typedef {"old" | "new"} Side */
/** @typedef {{ before: string[], after: string[] }} Context These lines stand next to the commented one. */
/**
 * @typedef {object} Anchor
 * @property {Side} side
 * @property {number} line
 * @property {string} code
 * @property {number} equalLineCount This many lines of its diff had that code, itself included.
 * @property {Context[]} contexts Each told this line from every other in its diff, when the comment was written.
 */

const CONTEXT_LINES = 2;
/** Lines are stored and compared up to this length, since the browser's storage is small. */
const MAX_STORED_LENGTH = 500;
/** @type {Context} */
const ALONE = { before: [], after: [] };
/** Brackets and blank lines are everywhere, and so identify nothing. */
const HAS_WORD = /[\p{L}\p{N}]/u;

/** @param {string} text */
function stored(text) {
  if (text.length <= MAX_STORED_LENGTH) return text;
  // Half of a surrogate pair would make the prompt invalid.
  return `${text.slice(0, MAX_STORED_LENGTH).replace(/[\ud800-\udbff]$/, "")}… (${text.length} characters in all)`;
}

/** @param {Context} context */
const hasBothSides = ({ before, after }) => before.length > 0 && after.length > 0;

/** @type {(lines: DiffLine[], side: Side) => Map<number, DiffLine>} */
const byNumber = (lines, side) => new Map(lines.filter((line) => line[side]).map((line) => [line[side], line]));

/** @type {(lines: Map<number, DiffLine>, code: ?string, context: Context) => DiffLine[]} A null code matches any line. */
function matchesOf(lines, code, { before, after }) {
  const wanted = [...before, code, ...after];
  const isMatch = (/** @type {number} */ number) =>
    wanted.every((text, index) => {
      const line = lines.get(number - before.length + index);
      return line !== undefined && (text === null || stored(line.text) === text);
    });
  return [...lines].filter(([number]) => isMatch(number)).map(([, line]) => line);
}

/** @type {(lines: DiffLine[], line: DiffLine) => Anchor} */
export function anchorAt(lines, line) {
  const side = line.new ? "new" : "old";
  const numbered = byNumber(lines, side);
  const textsFrom = (/** @type {number} */ first) =>
    Array.from({ length: CONTEXT_LINES }, (_, index) => numbered.get(first + index)).flatMap((it) =>
      it ? [stored(it.text)] : [],
    );
  const code = stored(line.text);
  const before = textsFrom(line[side] - CONTEXT_LINES);
  const after = textsFrom(line[side] + 1);
  const contexts = [{ before, after }, { before, after: [] }, { before: [], after }, ALONE].filter((context) => {
    const texts = [...context.before, code, ...context.after];
    // An unchanged line may have equals that the diff does not show, so its own text is not enough.
    if (texts.length === 1 && line.kind === "context") return false;
    return texts.some((text) => HAS_WORD.test(text)) && matchesOf(numbered, code, context).length === 1;
  });
  return { side, line: line[side], code, equalLineCount: matchesOf(numbered, code, ALONE).length, contexts };
}

/** @type {(lines: DiffLine[], anchor: Anchor, isSameVersion: boolean) => DiffLine | undefined} */
export function findLine(lines, { side, line, code, equalLineCount, contexts }, isSameVersion) {
  const numbered = byNumber(lines, side);
  if (isSameVersion) return numbered.get(line);
  const surrounded = contexts.filter(hasBothSides).flatMap((context) => matchesOf(numbered, null, context));
  // The line was edited where it stood, so an equal one elsewhere is another line.
  if (surrounded.length > 0 && surrounded.every(({ text }) => stored(text) !== code)) return undefined;
  /** @type {Set<DiffLine>} */
  const found = new Set();
  // Once one of several equal lines has gone, the one that is left may have the neighbours of both.
  const needsBothSides = !HAS_WORD.test(code) || matchesOf(numbered, code, ALONE).length < equalLineCount;
  for (const context of contexts) {
    if (needsBothSides && !hasBothSides(context)) continue;
    const matches = matchesOf(numbered, code, context);
    const isAlone = context.before.length + context.after.length === 0;
    if (matches.length === 1 && !(isAlone && matches[0].kind === "context")) found.add(matches[0]);
  }
  return found.size === 1 ? [...found][0] : undefined;
}
