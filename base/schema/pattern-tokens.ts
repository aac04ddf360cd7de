// Reads a pattern for the native engine. A browser needs this much, and not the translation for RE2.

const ESCAPE = /\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|[upP]\{[\w=]+\}|u\w{4}|x\w\w|c[a-zA-Z]|0\d|.)/.source;
const CLASS = /\[(?:\\.|[^\]\\])*\]/.source;
export const TOKEN = new RegExp(
  `${ESCAPE}|${CLASS}|\\(\\?(?:<\\w+>|<[=!]|.)|(?:[*+?]|\\{\\d+(?:,\\d*)?\\})\\??|.`,
  "gsu",
);
const MEMBER = new RegExp(`${ESCAPE}|.`, "gsu");

/** An escape that stands for many characters, such as `\w` or `\p{L}`. */
const CLASS_ESCAPE = /^\\(?:[dDwWsS]$|[pP]\{)/;

/**
 * A pattern's tokens, spelt as the `u` flag demands. That flag forbids what other engines take literally: a needless
 * escape such as `\-`, a lone brace or bracket, and a dash beside a class escape, as in `[\w-.]`.
 * @throws SyntaxError for a POSIX class, which ECMAScript would misread
 */
export function strictTokens(source: string): string[] {
  return (source.match(TOKEN) ?? []).map((token) => {
    if (/^[{}\]]$/.test(token)) return `\\${token}`;
    if (token.length === 1 || !token.startsWith("[")) return strictEscape(token);
    const { negated, members } = membersOf(token);
    let text = "";
    for (let i = 0; i < members.length; i++) {
      const [first = "", dash, last] = members.slice(i, i + 3);
      text += first === "-" ? "\\-" : strictEscape(first);
      if (dash !== "-" || last === undefined) continue;
      text +=
        (CLASS_ESCAPE.test(first) || CLASS_ESCAPE.test(last) ? "\\-" : "-") +
        (last === "-" ? "\\-" : strictEscape(last));
      i += 2;
    }
    return `[${negated ? "^" : ""}${text}]`;
  });
}

const strictEscape = (token: string): string =>
  /^\\[^a-zA-Z0-9]$/u.test(token) ? `\\u{${token.codePointAt(1)?.toString(16)}}` : token;

/**
 * A pattern on the native engine, which may backtrack without limit.
 * @throws SyntaxError
 */
export const nativeExpression = (source: string): RegExp => new RegExp(strictTokens(source).join(""), "u");

export function membersOf(token: string): { negated: boolean; members: string[] } {
  if (/\[:\w+:\]$/.test(token)) throw new SyntaxError("ECMAScript has no POSIX classes");
  const negated = token.startsWith("[^");
  return { negated, members: token.slice(negated ? 2 : 1, -1).match(MEMBER) ?? [] };
}
