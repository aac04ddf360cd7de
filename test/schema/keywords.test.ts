import { describe, expect, test } from "vitest";
import { checkInput } from "../../base/input/index.js";
import { checkerOf, DRAFT_7 } from "./checker.js";

const bytes = new Uint8Array([1, 2]);
const string = { type: "string" };
const json = JSON.parse;

const cases: [name: string, schema: any, good: any, bad: any][] = [
  ["format is an annotation", { type: "string", format: "email" }, "x", 1],
  [
    "a property may be called format",
    { properties: { format: { const: { format: "a" } } } },
    { format: { format: "a" } },
    { format: {} },
  ],
  ["unknown keywords are ignored", { type: "string", id: "x", "x-ui": { type: "slider" }, nullable: true }, "x", null],
  ["$async changes nothing", { $async: true, type: "string" }, "x", 1],
  ["defaults are not applied", { properties: { a: { type: "number", default: 1 } } }, {}, { a: "1" }],
  ["lengths count characters", { minLength: 2, maxLength: 2 }, "😀😀", "😀"],
  ["multiples are decimal", { multipleOf: 0.1 }, 0.3, 0.35],
  [
    "key order does not matter to equality",
    { uniqueItems: true },
    [1, "1", [1]],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
  ],
  ["inherited names are not present", { required: ["constructor", "toString"] }, { constructor: 1, toString: 1 }, {}],
  ["inherited names are not checked", { properties: { toString: string } }, {}, { toString: 1 }],
  ["inherited names are not declared", { properties: {}, additionalProperties: false }, {}, { constructor: 1 }],
  [
    "__proto__ is a name",
    json('{"properties":{"__proto__":{"type":"string"}},"additionalProperties":false}'),
    json('{"__proto__":"x"}'),
    json('{"__proto__":1}'),
  ],
  ["half a character in a key hides nothing", { additionalProperties: string }, { "\ud800": "x" }, { "\ud800": 1 }],
  [
    "bytes fit a schema without a type",
    { properties: { a: { required: ["x"] }, b: string } },
    { a: bytes },
    { a: bytes, b: 1 },
  ],
  ["bytes are not an object", { type: "object" }, {}, bytes],
  ["2020-12 tuples", { prefixItems: [string], items: false }, ["a"], ["a", 1]],
  ["draft-07 tuples", { $schema: DRAFT_7, items: [string], additionalItems: false }, ["a"], ["a", 1]],
  ["draft-07 has no prefixItems", { $schema: DRAFT_7, prefixItems: [string], maxItems: 1 }, [1], [1, 2]],
  [
    "draft-07 dependencies",
    { $schema: DRAFT_7, dependencies: { a: ["b"], c: { required: ["d"] } } },
    { a: 1, b: 1 },
    { c: 1 },
  ],
  ["dependencies in 2020-12", { dependencies: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
  ["draft-03's required and any", { properties: { a: { required: true, type: "any" } } }, { a: 1 }, {}],
  [
    "draft-07 ignores what is beside $ref",
    { $schema: DRAFT_7, definitions: { s: string }, items: { $ref: "#/definitions/s", maxLength: 1 } },
    ["long"],
    [1],
  ],
  ["2020-12 applies what is beside $ref", { $defs: { s: string }, $ref: "#/$defs/s", maxLength: 1 }, "a", "long"],
  ["escaped pointers", { $defs: { "a/b c": string }, $ref: "#/$defs/a~1b%20c" }, "a", 1],
  [
    "pointers into unknown keywords",
    { components: { s: { ...string, format: "uri" } }, $ref: "#/components/s" },
    "a",
    1,
  ],
  [
    "$id and $anchor",
    { $id: "urn:a", $ref: "urn:b#s", $defs: { b: { $id: "urn:b", $defs: { s: { $anchor: "s", ...string } } } } },
    "a",
    1,
  ],
  ["recursion", { type: "array", items: { $ref: "#" } }, [[[]]], [[[1]]]],
  ["unevaluatedProperties", { allOf: [{ properties: { a: true } }], unevaluatedProperties: false }, { a: 1 }, { b: 1 }],
];

describe.each(cases)("%s", (_, inputSchema, good, bad) => {
  const { check, warnings } = checkerOf(inputSchema);

  test("on the server", () => {
    expect(check(good).args).toBe(good);
    expect(check(bad).ok).toBe(false);
    expect(warnings).toEqual([]);
  });

  test("where the tool runs", () => {
    expect((checkInput({ inputSchema }, good) as any).args).toBe(good);
    expect(checkInput({ inputSchema }, bad)).toMatchObject({ ok: false });
  });
});

test("a nested unevaluatedItems does not see what its cousins evaluated", () => {
  const inputSchema = {
    allOf: [{ items: true }],
    $ref: "#/$defs/any",
    oneOf: [{ unevaluatedItems: false }, true],
    $defs: { any: { items: true } },
  };
  expect(checkerOf(inputSchema).check([1]).ok).toBe(true);
  expect(checkInput({ inputSchema }, [1])).toMatchObject({ ok: true });
});

test("$dynamicRef finds the outermost anchor", () => {
  const list = { $id: "urn:list", items: { $dynamicRef: "#item" }, $defs: { any: { $dynamicAnchor: "item" } } };
  const { check } = checkerOf({ $ref: "urn:list", $defs: { list, item: { $dynamicAnchor: "item", ...string } } });
  expect([check(["a"]).ok, check([1]).ok]).toEqual([true, false]);
});

test.each([
  [{ type: "text" }, '"type" must be a JSON type, not "text"'],
  [{ required: "ab" }, '"required" must be an array of names'],
  [{ properties: { a: "string" } }, '"properties" has "string" where a schema belongs'],
  [{ minimum: "3" }, '"minimum" must be a number'],
  [{ multipleOf: 0 }, "above zero"],
  [{ anyOf: [] }, '"anyOf" is empty'],
  [{ items: { $ref: "#/$defs/gone" } }, "leads to nothing"],
  [{ items: { $ref: "#/constructor" } }, "leads to nothing"],
  [{ items: { $ref: "https://example.invalid/schema.json" } }, "nothing is fetched"],
  [{ $schema: "urn:another" }, "neither 2020-12 nor draft-07"],
  [{ uniqueItems: "yes" }, "true or false"],
  [{ $ref: "#" }, "circular"],
  [{ properties: [], additionalProperties: false }, '"properties" must be an object'],
  [{ $ref: "#/$defs/gone", unevaluatedProperties: false }, "leads to nothing"],
  [{ not: { type: "text" } }, "a JSON type"],
  [{ oneOf: [{ minimum: "3" }, { type: "object" }] }, "a number"],
])("in %j one keyword is skipped with a warning, and the rest holds", (broken, reason) => {
  const inputSchema = { maxProperties: 1, ...broken };
  const { check, warnings } = checkerOf(inputSchema);
  expect(warnings).toEqual([]);
  const calls = [{ a: 1 }, { a: 1, b: 2 }];
  expect(calls.map((args) => check(args).ok)).toEqual([true, false]);
  expect(calls.map((args) => (checkInput({ inputSchema }, args) as any).ok)).toEqual([true, false]);
  expect(warnings).toEqual([expect.stringContaining(reason)]);
});

test("draft-04's exclusive bounds hold", () => {
  const { check, warnings } = checkerOf({ minimum: 0, exclusiveMinimum: true, maximum: 2, exclusiveMaximum: false });
  expect([0, 1, 2, 3].map((args) => check(args).ok)).toEqual([false, true, true, false]);
  expect(warnings).toEqual([]);
});

test("schemas share no identifiers", () => {
  const [strings, numbers] = ["string", "number"].map((type) => checkerOf({ $id: "urn:same", type }));
  const outsider = checkerOf({ $ref: "urn:same" });
  expect([strings, numbers, outsider].map(({ check }) => check(1).ok)).toEqual([false, true, true]);
  expect([strings, numbers, outsider].map(({ warnings }) => warnings.length)).toEqual([0, 0, 1]);
});

describe("where the tool runs", () => {
  const passes = (inputSchema, args) => (checkInput({ inputSchema }, args) as any).ok;

  test("a pattern that the server must skip is matched", () => {
    expect(["ab", "aa"].map((name) => passes({ pattern: "^(.)\\1" }, name))).toEqual([false, true]);
  });

  test("a pattern that cannot be compiled is skipped alone", () => {
    const inputSchema = { properties: { a: { not: { pattern: "(" } }, b: string } };
    expect([{ a: "x" }, { a: "x", b: 1 }].map((args) => passes(inputSchema, args))).toEqual([true, false]);
  });

  test("arguments that are too large or too deep for the server's check are still checked", () => {
    const long = [...Array(1_100_000).fill("a"), 1];
    let level: object = { type: "array", items: { $ref: "#" } };
    for (let i = 0; i < 4; i++) level = { allOf: [level] };
    const deep = json(`${"[".repeat(120)}1${"]".repeat(120)}`);
    for (const [inputSchema, args] of [
      [{ items: string }, long],
      [level, deep],
    ]) {
      expect([checkerOf(inputSchema).check(args).ok, passes(inputSchema, args)]).toEqual([true, false]);
    }
  });
});
