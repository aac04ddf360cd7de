import { expect, test } from "vitest";
import { check } from "./checker.js";

const object = (properties) => ({ type: "object", properties });
const list = { type: "array" };
const string = { type: "string" };
const tagged = (kind, value) => object({ kind: { const: kind }, value });

test.each([
  ["the root", object({}), ' {"a":1}', { a: 1 }],
  ["a property", object({ a: list, b: string }), { a: "[1]", b: "[1]" }, { a: [1], b: "[1]" }],
  ["text inside text", object({ a: { ...list, items: object({}) } }), JSON.stringify({ a: '["{}"]' }), { a: [{}] }],
  ["through $ref", { ...object({ a: { $ref: "#/$defs/list" } }), $defs: { list } }, { a: "[]" }, { a: [] }],
  ["through anyOf", object({ a: { anyOf: [{ type: "null" }, list] } }), { a: "[]" }, { a: [] }],
  [
    "the tagged branch",
    { oneOf: [tagged("x", string), tagged("y", list)] },
    { kind: "y", value: "[]" },
    { kind: "y", value: [] },
  ],
  [
    "no more than is needed",
    { anyOf: [object({ a: list, b: list }), object({ a: string, b: list })] },
    { a: "[]", b: "[]" },
    { a: "[]", b: [] },
  ],
  ["a tuple", { prefixItems: [string, list] }, ["[]", "[]"], ["[]", []]],
  ["additional properties", { additionalProperties: list }, { a: "[]" }, { a: [] }],
  ["pattern properties", { patternProperties: { "^a": list } }, { a: "[]", b: "[]" }, { a: [], b: "[]" }],
  ["unevaluated properties", { unevaluatedProperties: list }, { a: "[]" }, { a: [] }],
  ["a condition's branch", { if: false, else: object({ a: list }) }, { a: "[]" }, { a: [] }],
  ["contains", { contains: list }, ["[]", "[]"], [[], "[]"]],
  ["an enum of arrays", { enum: [[1], [2]] }, "[2]", [2]],
  ["beside bytes", object({ a: list }), { a: "[]", b: new Uint8Array(1) }, { a: [], b: new Uint8Array(1) }],
  [
    "nothing that is accepted as text",
    object({ a: { anyOf: [list, string] }, b: list }),
    { a: "[]", b: "[]" },
    { a: "[]", b: [] },
  ],
])("decodes %s", (_, schema, sent, args) => {
  expect(check(schema, sent)).toEqual({ ok: true, args });
});

test("a decoded __proto__ is plain data", () => {
  const { args } = check({ additionalProperties: object({}) }, JSON.parse('{"__proto__":"{\\"x\\":1}"}'));
  expect(JSON.stringify(args)).toBe('{"__proto__":{"x":1}}');
  expect(args.x).toBeUndefined();
});

test.each([
  ["truncated JSON", list, "[1, 2", "broken or cut-off JSON"],
  ["almost JSON", object({}), "{'a': 1}", "broken or cut-off JSON"],
  ["a number out of range", list, "[1e999]", "Infinity is not a JSON number"],
  ["too deep a value", list, "[".repeat(200) + "]".repeat(200), "maxDepth"],
  ["the other kind", list, "{}", 'expected an array, got "{}"'],
  ["a number as text", { type: "number" }, "1", 'expected a number, got "1"'],
  ["null as text", { type: ["array", "null"] }, "null", 'got "null"'],
  ["text that is just too long", { maxLength: 3 }, "[1,2]", "a length of at most 3"],
  ["a wrong value inside the text", { ...list, items: string }, "[1]", "a[0]: expected a string, got 1"],
])("refuses %s", (_, a, text, message) => {
  expect(check(object({ a }), { a: text })).toEqual({ ok: false, message: expect.stringContaining(message) });
});
