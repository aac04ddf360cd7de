import { expect, test } from "vitest";
import { check, checkerOf } from "./checker.js";

// Without its bound, each of these runs for minutes or years, or overflows the stack.

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const nest = (depth, inner, wrap) => times(depth, () => 0).reduce(wrap, inner);

/** Reaches `leaf` by 2^60 ways. */
function doubling(keyword, leaf) {
  const levels = times(60, (i) => [i, { [keyword]: times(2, () => ({ $ref: `#/$defs/${i + 1}` })) }]);
  return { $ref: "#/$defs/0", $defs: { ...Object.fromEntries(levels), 60: leaf } };
}

const wide = () => Object.fromEntries(times(50_000, (i) => [`key${i}`, i]));
const long = "a".repeat(1_000_000);

test.each([
  ["a reference to itself", () => [{ $ref: "#" }, 1]],
  ["a cycle through anyOf", () => [{ anyOf: [{ type: "string" }, { not: { $ref: "#" } }] }, 1]],
  ["doubling anyOf", () => [doubling("anyOf", false), 1]],
  ["doubling over a long string", () => [doubling("allOf", { maxLength: 1_000_000 }), long]],
  ["doubling over many keys", () => [doubling("allOf", { minProperties: 1 }), wide()]],
  ["doubling over uniqueItems", () => [doubling("allOf", { uniqueItems: true }), [long, new Uint8Array(100_000)]]],
  ["doubling over multipleOf", () => [doubling("allOf", { multipleOf: 1e-300 }), 1e300]],
  [
    "doubling over annotations",
    () => [{ ...doubling("allOf", { additionalProperties: true }), unevaluatedProperties: false }, wide()],
  ],
  ["a deep schema", () => [nest(20_000, {}, (not) => ({ not })), 1]],
  ["a wide schema", () => [{ allOf: times(200_000, () => ({})) }, 1]],
  ["a deep constant", () => [{ const: nest(20_000, 1, (inner) => [inner]) }, 1]],
  ["a large pattern on a long string", () => [{ pattern: "a[ab]{900}c" }, long]],
  ["a pattern that expands", () => [{ pattern: "\\p{L}{999}".repeat(400) }, "a"]],
  ["a lookahead on a long string", () => [{ pattern: "^(?!a{900})" }, long]],
  ["a lookahead that expands", () => [{ pattern: "(?=((){999}){999999})b" }, "a"]],
  [
    "many patterns on many keys",
    () => [{ patternProperties: Object.fromEntries(times(5000, (i) => [`x${i}$`, true])) }, wide()],
  ],
])("%s passes with a warning", (_, make) => {
  const [schema, args] = make();
  const { check, warnings } = checkerOf(schema);
  expect(check(args).args).toBe(args);
  const first = [...warnings];
  expect(first).not.toEqual([]);
  check(args);
  expect(warnings).toEqual(first);
});

test.each([
  ["a backtracking pattern", () => [{ pattern: "^(a+)+$" }, `${"a".repeat(10_000)}!`]],
  ["a polynomial pattern", () => [{ pattern: "^a*a*a*a*a*a*$" }, `${"a".repeat(10_000)}!`]],
  [
    "a backtracking name pattern",
    () => [{ patternProperties: { "^(a|a)*$": true }, additionalProperties: false }, { [`${"a".repeat(99)}!`]: 1 }],
  ],
  [
    "a repeat at the end of a long array",
    () => [{ uniqueItems: true }, [...times(40_000, (id) => ({ id })), { id: 0 }]],
  ],
  ["many values of a huge enum", () => [{ items: { enum: times(50_000, String) } }, times(50_001, String)]],
  [
    "a wrong leaf at the greatest depth",
    () => [{ anyOf: [{ type: "null" }, { type: "array", items: { $ref: "#" } }] }, nest(128, 1, (inner) => [inner])],
  ],
  ["a failure beside a doubling", () => [{ ...doubling("anyOf", false), required: ["a"] }, {}]],
  ["a backtracking lookahead", () => [{ pattern: "^(?=(a+)+$)" }, `${"a".repeat(10_000)}!`]],
])("%s is refused", (_, make) => {
  const [schema, args] = make();
  const { check, warnings } = checkerOf(schema);
  expect(check(args).ok).toBe(false);
  expect(warnings).toEqual([]);
});

test("a tagged recursive union costs one branch a level, wherever its tag is", () => {
  const anyOf = times(8, (kind) => ({
    properties: { child: { $ref: "#" }, kind: { const: kind }, n: { type: "number" } },
  }));
  const tree = nest(30, { kind: 7, n: "x" }, (child) => ({ child, kind: 7 }));
  expect(check({ anyOf }, tree).message).toMatch(/^child\.child.*\.n: expected a number, got "x"$/);
});

test("a pattern that can be afforded only once is still named", () => {
  expect(check({ pattern: "a[ab]{20}[cd]" }, "a".repeat(50_000)).message).toContain("expected a match for");
});

test("a skipped check does not affect the next", () => {
  const { check, warnings } = checkerOf({ properties: { loop: { $ref: "#/properties/loop" }, n: { type: "number" } } });
  expect([check({ loop: 1 }).ok, check({ n: "x" }).ok]).toEqual([true, false]);
  expect(warnings).toEqual([expect.stringContaining("circular")]);
});
