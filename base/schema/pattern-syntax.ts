import { membersOf, TOKEN } from "./pattern-tokens.js";

/** An ECMAScript pattern in RE2's syntax. */
export interface Translation {
  text: string;
  /**
   * An estimate of the work of compiling the pattern, needed before compiling: `(a{99}){9}` is short but expands
   * greatly.
   */
  size: number;
}

const ALL = "\\x{0}-\\x{10ffff}";
const SPACE = "\\t-\\r \\x{a0}\\x{1680}\\x{2000}-\\x{200a}\\x{2028}\\x{2029}\\x{202f}\\x{205f}\\x{3000}\\x{feff}";
const NOT_SPACE =
  "\\x{0}-\\x{8}\\x{e}-\\x{1f}!-\\x{9f}\\x{a1}-\\x{167f}\\x{1681}-\\x{1fff}\\x{200b}-\\x{2027}\\x{202a}-\\x{202e}" +
  "\\x{2030}-\\x{205e}\\x{2060}-\\x{2fff}\\x{3001}-\\x{fefe}\\x{ff00}-\\x{10ffff}";

/** RE2's own `\s` is ASCII only, and lacks the vertical tab. */
const SETS: Record<string, string> = { d: "\\d", D: "\\D", w: "\\w", W: "\\W", s: SPACE, S: NOT_SPACE };
const CONTROLS: Record<string, number> = { 0: 0, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const CATEGORIES = new Map(
  Object.entries({
    Letter: "L",
    Uppercase_Letter: "Lu",
    Lowercase_Letter: "Ll",
    Mark: "M",
    Number: "N",
    Decimal_Number: "Nd",
    Punctuation: "P",
    Symbol: "S",
    Separator: "Z",
    Control: "Cc",
  }),
);

/** A Unicode property stands for hundreds of ranges. */
export const PROPERTY_SIZE = 20;

/**
 * Rewrites a pattern so that RE2 gives it the meaning that it has in ECMAScript with the `u` flag.
 * @throws SyntaxError for what has no such form, or means different things to different engines
 */
export function translate(source: string): Translation {
  const outer: number[] = [];
  let text = "";
  let size = 0;
  let last = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    if (token.startsWith("(")) {
      if (!/^\((\?:|\?<\w+>)?$/.test(token)) throw new SyntaxError("RE2 has no lookaround or modifiers");
      outer.push(size);
      text += "(?:";
      size++;
    } else if (token === ")") {
      if (outer.length === 0) throw new SyntaxError("its parentheses are not balanced");
      last = size - (outer.pop() ?? 0);
      text += token;
    } else if (/^(?:[*+?]|\{\d)/.test(token)) {
      const counts = token.match(/\d+/g) ?? [];
      // RE2 would read `{01}` as plain text.
      text += token.replace(/\d+/g, (count) => String(Number(count)));
      size += 1 + last * Math.max(0, ...counts.map((count) => Number(count) - 1));
    } else {
      const atom = atomOf(token);
      last = 1 + (atom.length >> 6) + PROPERTY_SIZE * (atom.match(/\\p/gi)?.length ?? 0);
      size += last;
      text += atom;
    }
  }
  return { text, size };
}

/**
 * True for the likes of `^[a-z][a-z0-9_]*$`: anchored, with no group or alternative and at most one repetition of
 * varying length. Backtracking has one choice to revisit there, so its worst case is no worse than RE2's.
 */
export function isLinear(source: string): boolean {
  const tokens = source.match(TOKEN) ?? [];
  const repetitions = tokens.filter((token) => /^(?:[*+?]|\{\d+,)/.test(token));
  return source.startsWith("^") && repetitions.length <= 1 && !tokens.some((token) => /^[(|]|\\p/i.test(token));
}

function atomOf(token: string): string {
  if (["^", "$", "|", "\\b", "\\B"].includes(token)) return token;
  if (token === ".") return "[^\\n\\r\\x{2028}\\x{2029}]";
  if (token === "[" || token === "\\") throw new SyntaxError("it ends too early");
  if (token.startsWith("[")) return classOf(token);
  const set = setOf(token);
  return set ? `[${set}]` : characterOf(token);
}

function classOf(token: string): string {
  const { negated, members } = membersOf(token);
  if (members.length === 0) return negated ? `[${ALL}]` : `[^${ALL}]`;
  let text = negated ? "[^" : "[";
  for (let i = 0; i < members.length; i++) {
    const [first = "", dash, last] = members.slice(i, i + 3);
    text += setOf(first) ?? characterOf(first);
    if (dash !== "-" || last === undefined) continue;
    // Beside a class escape, as in `[\w-.]`, a dash is a literal character.
    text += ((setOf(first) ?? setOf(last)) ? "\\-" : "-") + (setOf(last) ?? characterOf(last));
    i += 2;
  }
  return `${text}]`;
}

function setOf(token: string): string | undefined {
  const [, letter, name] = /^\\([pP])\{(?:(?:Script|sc|General_Category|gc)=)?(.+)\}$/.exec(token) ?? [];
  if (name) return `\\${letter}{${CATEGORIES.get(name) ?? name}}`;
  return token.startsWith("\\") ? SETS[token.slice(1)] : undefined;
}

function characterOf(token: string): string {
  const point = pointOf(token);
  if (Number.isNaN(point)) throw new SyntaxError(`RE2 has no equal of ${token.slice(0, 20)}`);
  if (point >= 0xd800 && point <= 0xdfff) throw new SyntaxError("it names half a surrogate pair");
  return `\\x{${point.toString(16)}}`;
}

function pointOf(token: string): number {
  if (!/^\\[a-zA-Z0-9]/.test(token)) return token.codePointAt(token.startsWith("\\") ? 1 : 0) ?? Number.NaN;
  if (token.length === 2) return CONTROLS[token.charAt(1)] ?? Number.NaN;
  if (token.startsWith("\\c")) return token.charCodeAt(2) % 32;
  const [first = Number.NaN, low] = token
    .split(/\\[ux]/)
    .slice(1)
    .map((hex) => Number(`0x${hex.replace(/[{}]/g, "")}`));
  return low === undefined ? first : 0x10000 + (first - 0xd800) * 0x400 + (low - 0xdc00);
}
