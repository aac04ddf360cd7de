import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { checkInput } from "../../base/input/index.js";
import { check, checkerOf } from "./checker.js";

test("patterns mean what they do in ECMAScript", () => {
  const atoms = String.raw`a b é 😀 - . \. \/ \d \D \w \W \s \S \n \v \0 \cJ \x61 \u00e9 \u{1F600} \uD83D\uDE00 \p{L} \P{Lu}
    \p{Script=Latin} [a-c] [^a] [^] [] [\s] [^\S] [\S\n] [\b] [[] [a-] [-a] [+--] [\]\\] [\u0061-\u00e9] [^\d\p{Letter}] [$^.]`;
  const quantifier = fc.constantFrom("", "", "*", "+", "?", "{2}", "{02}", "{1,2}", "{1,}?");
  const sequence = (atom) => {
    const term = fc.tuple(atom, quantifier).map((parts) => parts.join(""));
    const assertion = fc.constantFrom("^", "$", "\\b", "|");
    return fc
      .array(fc.oneof({ weight: 3, arbitrary: term }, assertion), { maxLength: 3 })
      .map((terms) => terms.join(""));
  };
  const atom = fc.constantFrom(...atoms.split(/\s+/));
  const group = fc.tuple(fc.constantFrom("(", "(?:"), sequence(atom)).map(([open, body]) => `${open}${body})`);
  const look = (body) =>
    fc.tuple(fc.constantFrom("=", "!", "<=", "<!"), body).map(([how, inner]) => `(?:(?${how}${inner}))`);
  const lookaround = look(sequence(fc.oneof(atom, group, look(sequence(atom)))));
  const body = fc.oneof(sequence(fc.oneof(atom, group)), sequence(fc.oneof(atom, group, lookaround)));
  const pattern = fc.tuple(fc.constantFrom("", "^"), body, fc.constantFrom("", "$"));
  const text = fc.string({
    unit: fc.constantFrom(..."aabA1é😀-.,[]\\ \n\r\v\b\0\u00a0\u2028\ufeff", "\ud800"),
    maxLength: 3,
  });
  const property = fc.property(pattern, fc.array(text, { minLength: 20, maxLength: 20 }), (parts, texts) => {
    const source = parts.join("");
    const { check, warnings } = checkerOf({ pattern: source });
    const inputSchema = { pattern: source };
    for (const each of texts) {
      // V8 also tries a match between the halves of a surrogate pair, unless the pattern is anchored.
      const ok = new RegExp(`^[^]*?(?:${source})`, "u").test(each);
      expect(check(each).ok, JSON.stringify(each)).toBe(ok);
      expect(checkInput({ inputSchema }, each)).toMatchObject({ ok: new RegExp(source, "u").test(each) });
    }
    expect(warnings).toEqual([]);
  });
  fc.assert(property, { seed: 20, numRuns: 1500 });
});

test.each([
  ["^[\\w-.]+$", "a-b.c", "a/b"],
  ["^a\\_b\\-c$", "a_b-c", "abc"],
  ["^(?<year>\\d{4})$", "2020", "20"],
  ["^{a}$", "{a}", "a"],
  ["^\\d{3}\\-\\d{4}$", "555-1234", "5551234"],
  ["^\\p{L}+\\:[\\#\\-]$", "é:-", "p{L}:-"],
  ["^(?!\\.)", "a.env", ".env"],
  ["^(?!\\-)[\\w-.]+(?<!\\.lock)$", "a-b.c", "a.lock"],
  ["^(?=.*\\d)(?=.*[A-Z]).{4,}$", "abC1", "abc1"],
  ["^((?!\\.\\.).)*$", "a/./b", "a/../b"],
  ["^\\p{Emoji_Presentation}$", "😀", "a"],
  ["^a{1,2000}$", "aa", "ab"],
])("%s is understood on both ends", (pattern, good, bad) => {
  expect([good, bad].map((text) => (checkInput({ inputSchema: { pattern } }, text) as any).ok)).toEqual([true, false]);
  expect([check({ pattern }, good).ok, check({ pattern }, bad).ok]).toEqual([true, false]);
});

test.each(["(a)\\1", "(?i)a", "\\Aa\\z", "[[:alpha:]]", "(", "a)(b", "[", "a\\", "a{200000}", "\\p{Nope}"])(
  "%s is skipped with one warning, and the rest is checked",
  (pattern) => {
    const { check, warnings } = checkerOf({ type: "string", pattern, maxLength: 3 });
    expect(["x", "long", 1].map((args) => check(args).ok)).toEqual([true, false, false]);
    expect(warnings).toEqual([expect.stringContaining("is skipped")]);
  },
);

test("zod's formats pass good values, and a bad uuid is refused", () => {
  const input = z.object({
    email: z.email(),
    id: z.uuid(),
    at: z.iso.datetime(),
    span: z.iso.duration(),
    ip: z.ipv6(),
  });
  const { check } = checkerOf(JSON.parse(JSON.stringify(z.toJSONSchema(input))));
  const args = { email: "a@example.com", id: crypto.randomUUID(), at: "2024-02-29T10:00:00Z", span: "P1D", ip: "::1" };
  expect(check(args).ok).toBe(true);
  expect(check({ ...args, id: "x" }).message).toMatch(/^id: expected a match for/);
});

const skipped = { pattern: "^(a)\\1?" };
test.each([
  ["not", { not: skipped }, "b"],
  ["oneOf", { oneOf: [skipped, { const: "b" }] }, "b"],
  ["if", { not: { if: skipped, else: false } }, "b"],
  ["maxContains", { contains: skipped, maxContains: 1 }, ["a", "b"]],
  ["patternProperties", { patternProperties: { "^(a)\\1?": false } }, { b: 1 }],
  ["additionalProperties", { patternProperties: { "^(a)\\1?": true }, additionalProperties: false }, { a: 1 }],
  ["unevaluatedProperties", { patternProperties: { "^(a)\\1?": true }, unevaluatedProperties: false }, { a: 1 }],
])("a skipped pattern under %s refuses nothing valid", (_, schema, args) => {
  expect(check(schema, args).ok).toBe(true);
});
