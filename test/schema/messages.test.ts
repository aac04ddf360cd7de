import { expect, test } from "vitest";
import { check } from "./checker.js";

const string = { type: "string" };
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const shape = (kind, size) =>
  object({ kind: { const: kind }, [size]: { type: "number" } }, { required: ["kind", size] });
const shapes = { oneOf: [shape("circle", "radius"), shape("square", "side")] };
const closed = object({ path: string, limit: { type: "integer", minimum: 1 } }, { additionalProperties: false });

test.each([
  [closed, { path: 1, limit: 0 }, "path: expected a string, got 1\nlimit: expected at least 1, got 0"],
  [closed, { limit: 1.5 }, "limit: expected an integer, got 1.5"],
  [closed, [], "arguments: expected an object, got an array of length 0"],
  [closed, { path: new Uint8Array(3) }, "path: expected a string, got bytes of length 3"],
  [closed, { limt: 1 }, 'limt: unknown property; did you mean "limit"?'],
  [closed, { "a b": 1 }, '["a b"]: unknown property; the properties are "path", "limit"'],
  [
    object({ path: string }, { required: ["path"] }),
    { file_path: "a" },
    'path: required but missing; expected a string (is "file_path" a misspelling of it?)',
  ],
  [
    object({ edits: { items: object({ old: string }) } }),
    { edits: [{}, { old: null }] },
    "edits[1].old: expected a string, got null",
  ],
  [
    { enum: ["read", "write"] },
    "Write",
    'arguments: expected one of "read", "write", got "Write"; did you mean "write"?',
  ],
  [{ anyOf: [string, { type: "null" }] }, 1, "arguments: expected a string or null, got 1"],
  [{ anyOf: [{ const: "a" }, { const: "b" }] }, "xyz", 'arguments: expected one of "a", "b", got "xyz"'],
  [{ anyOf: [closed, { type: "null" }] }, { path: 1 }, "path: expected a string, got 1"],
  [shapes, { kind: "square", side: "2" }, 'side: expected a number, got "2"'],
  [shapes, { kind: "star" }, 'kind: expected one of "circle", "square", got "star"'],
  [
    { anyOf: [{ required: ["id"] }, { required: ["name"] }] },
    {},
    "arguments: fits none of the 2 alternatives. Correct one: (1) id: required but missing; or (2) name: required but missing",
  ],
  [
    { oneOf: [{ required: ["id"] }, { required: ["name"] }] },
    { id: 1, name: 1 },
    'arguments: must fit exactly one alternative, but fits 2: an object with "id"; an object with "name"',
  ],
  [{ dependentRequired: { end: ["start"] } }, { end: 1 }, 'start: required but missing (because "end" is given)'],
  [{ uniqueItems: true }, [1, 2, 1], "arguments: expected items that all differ, got the same at [0] and [2]"],
  [{ pattern: "^\\d+$" }, "x\n", 'arguments: expected a match for /^\\d+$/, got "x\\n"'],
  [{ not: { const: "root" } }, "root", 'arguments: must not be "root", got "root"'],
  [{ contains: string }, [1], "arguments: expected at least 1 of the items to be a string, got 0"],
])("%j with %j", (schema, args, message) => {
  expect(check(schema, args)).toEqual({ ok: false, message });
});

test("ten problems are listed, and more are announced", () => {
  const lines = (count) => check({ items: string }, Array(count).fill(1)).message.split("\n");
  expect(lines(10).at(-1)).toBe("[9]: expected a string, got 1");
  expect(lines(100_000)).toEqual([...lines(10), "There are more problems."]);
});

const huge = "😀".repeat(100_000);
test.each([
  ["value", { type: "number" }, `a${huge}`],
  ["key", { additionalProperties: false }, { [huge]: 1 }],
  ["required name", { required: [huge] }, {}],
  ["constant", { const: { text: huge } }, 1],
  ["enum", { enum: Array.from({ length: 50_000 }, (_, i) => `value${i}`) }, "other"],
  ["union", { anyOf: Array.from({ length: 500 }, (_, i) => ({ required: [`name${i}`] })) }, {}],
])("a huge %s is not echoed", (_, schema, args) => {
  const { message } = check(schema, args);
  expect(message.length).toBeLessThan(600);
  expect(message).not.toContain("intricate");
  expect(message.isWellFormed()).toBe(true);
});
