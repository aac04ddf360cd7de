import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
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
  const pattern = fc.tuple(fc.constantFrom("", "^"), sequence(fc.oneof(atom, group)), fc.constantFrom("", "$"));
  const text = fc.string({
    unit: fc.constantFrom(..."aabA1é😀-.,[]\\ \n\r\v\b\0\u00a0\u2028\ufeff", "\ud800"),
    maxLength: 3,
  });
  const property = fc.property(pattern, fc.array(text, { minLength: 20, maxLength: 20 }), (parts, texts) => {
    const source = parts.join("");
    const { check, warnings } = checkerOf({ pattern: source });
    for (const each of texts) expect(check(each).ok, JSON.stringify(each)).toBe(new RegExp(source, "u").test(each));
    expect(warnings).toEqual([]);
  });
  fc.assert(property, { seed: 20, numRuns: 800 });
});

test.each([
  ["^[\\w-.]+$", "a-b.c", "a/b"],
  ["^a\\_b\\-c$", "a_b-c", "abc"],
  ["^(?<year>\\d{4})$", "2020", "20"],
  ["^{a}$", "{a}", "a"],
])("%s is understood", (pattern, good, bad) => {
  expect([check({ pattern }, good).ok, check({ pattern }, bad).ok]).toEqual([true, false]);
});

test.each([
  "^(?!x)",
  "(?<=a)b",
  "(a)\\1",
  "(?i)a",
  "\\Aa\\z",
  "[[:alpha:]]",
  "(",
  "a)(b",
  "[",
  "a\\",
  "a{2000}",
  "\\uD83D",
  "\\p{Nope}",
])("%s is skipped with one warning, and the rest is checked", (pattern) => {
  const { check, warnings } = checkerOf({ type: "string", pattern, maxLength: 3 });
  expect(["x", "long", 1].map((args) => check(args).ok)).toEqual([true, false, false]);
  expect(warnings).toEqual([expect.stringContaining("is skipped")]);
});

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

const skipped = { pattern: "^(?=a)" };
test.each([
  ["not", { not: skipped }, "b"],
  ["oneOf", { oneOf: [skipped, { const: "b" }] }, "b"],
  ["if", { not: { if: skipped, else: false } }, "b"],
  ["maxContains", { contains: skipped, maxContains: 1 }, ["a", "b"]],
  ["patternProperties", { patternProperties: { "^(?=a)": false } }, { b: 1 }],
  ["additionalProperties", { patternProperties: { "^(?=a)": true }, additionalProperties: false }, { a: 1 }],
  ["unevaluatedProperties", { patternProperties: { "^(?=a)": true }, unevaluatedProperties: false }, { a: 1 }],
])("a skipped pattern under %s refuses nothing valid", (_, schema, args) => {
  expect(check(schema, args).ok).toBe(true);
});
