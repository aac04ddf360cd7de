import { defineTool } from "toolferry/client";
import { builtinTools } from "toolferry/protocol";
import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import * as z from "zod";
import * as z3 from "zod/v3";
import { startPair } from "../support/pair.js";
import { DRAFT_7 } from "./checker.js";

const run = (args) => args;
const define = (input, more = {}) => defineTool({ name: "t", input, run, ...more });
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const string = { type: "string" };

test.each([
  [{ path: z.string() }, "input.path is a validation library's schema, which JSON Schema cannot hold. Wrap"],
  [{ type: z.string() }, "input.type is a validation library's schema"],
  [{ path: z3.string() }, "input.path is a validation library's schema"],
  [object({ path: z.string() }), "input.properties.path is a validation library's schema"],
  [{ path: String }, "input.path is a function"],
  [Promise.resolve({}), "input is a Promise"],
  [object({ a: { pattern: /^a/ } }), "input.properties.a.pattern is a RegExp"],
  [{ path: string }, '"path" would check nothing here'],
  [{ path: "string" }, '"path" would check nothing here'],
  [{ title: string }, '"title" would check nothing here'],
  [{ type: "object", path: string }, '"path" would check nothing here'],
  [{ name: "t", parameters: object({}) }, '"parameters" would check nothing here'],
  [object({ options: { verbose: string } }), 'input.properties.options: "verbose" would check nothing'],
  [object({ a: string }, { requried: ["a"] }), 'Did you mean "required"?'],
  [object({}, { additional_properties: false }), 'Did you mean "additionalProperties"?'],
  [object({ a: { maxlength: 3 } }), 'Did you mean "maxLength"?'],
  [object({ a: { min: 3 } }), 'Did you mean "minimum"?'],
  [object({ a: string }, { required: "a" }), '"required" must be an array of names'],
  [object({ a: "string" }), '"properties" has "string" where a schema belongs'],
  [object({ a: { type: "int" } }), 'input.properties.a: "type" must be a JSON type, not "int"'],
  [object({}, { $schema: DRAFT_7, unevaluatedProperties: false }), "is not in draft-07"],
  [z.object({ tags: z.set(z.string()) }), "properties.tags is a set"],
  [z.object({ a: z.array(z.map(z.string(), z.string())) }), "properties.a.items is a map"],
  [z.object({ link: z.instanceof(URL) }), "properties.link is a URL object"],
  [z.object({ upload: z.file() }), "properties.upload is a file"],
])("mistake %# is refused at definition", (input, message) => {
  expect(() => define(input)).toThrow(message);
});

test.each([
  {},
  { description: "Anything." },
  object({ type: string, required: string, min: string, _def: string }),
  object({
    a: { ...string, nullable: true, example: { type: "string" }, "x-ui": string, note: "n", errorMessage: "e" },
  }),
  object({ a: { $ref: "#/shared" } }, { shared: string, propertyOrdering: ["a"] }),
  object({ a: z.toJSONSchema(z.string()) }),
  z.object({ bytes: z.instanceof(Uint8Array), tags: z.preprocess((list: any) => new Set(list), z.set(z.string())) }),
])("sound schema %# is accepted", (input) => {
  expect(define(input).name).toBe("t");
});

test.each([{ pattern: "(?P<x>a)" }, { $ref: "https://example.invalid/a.json" }, { $ref: "#/properties/a" }, null])(
  "%j is skipped with a warning, and its neighbour holds",
  async (a) => {
    const warned: unknown[] = [];
    const logger = { debug() {}, info() {}, warn: (fields) => warned.push(fields), error() {} };
    const { call } = await startPair({ tools: [define(object({ a, b: string }))], server: { logger } });
    expect([(await call("t", { a: "x", b: "y" })).ok, (await call("t", { a: "x", b: 1 })).ok]).toEqual([true, false]);
    expect(warned).toMatchObject([{ tool: "t", reason: expect.stringContaining("is skipped") }]);
  },
);

test("a name in paths must be an argument", () => {
  expect(() => define(z.object({ path: z.string() }), { paths: ["pth"] })).toThrow(
    'no argument "pth". Did you mean "path"?',
  );
});

test("a pinned definition is held to the same", () => {
  const pin = (inputSchema) => createToolServer({ clientTools: [builtinTools.read, { name: "t", inputSchema }] });
  expect(() => pin({ path: string })).toThrow('tool "t": inputSchema: "path" would check nothing');
});

test("a zod schema given as inputSchema checks the arguments", async () => {
  const { call } = await startPair({ tools: [define(undefined, { inputSchema: z.object({ path: z.string() }) })] });
  expect((await call("t", { path: 1 })).error.code).toBe("invalid_arguments");
});

test.each(["the server", "the client"])("an escaped dash and a lookahead both hold on %s", async (checker) => {
  const strict = object({ phone: { pattern: "^\\d{3}\\-\\d{4}$" }, name: { pattern: "^(?!\\.)" } });
  const [pinned, own] = checker === "the server" ? [strict, {}] : [{}, strict];
  const { call } = await startPair({
    tools: [define(own)],
    server: { clientTools: [{ name: "t", inputSchema: pinned }] },
  });
  expect((await call("t", { phone: "555-1234", name: "a" })).ok).toBe(true);
  expect((await call("t", { name: ".env" })).error.message).toMatch(/^name: expected a match/);
  expect((await call("t", { phone: "5551234" })).error.message).toMatch(/^phone: expected a match/);
});

test("a regular expression's flags hold", async () => {
  const { call } = await startPair({ tools: [define(z.object({ a: z.string().regex(/^a$/i) }))] });
  expect([(await call("t", { a: "A" })).ok, (await call("t", { a: "b" })).ok]).toEqual([true, false]);
});

test("dates and big integers are sent in a JSON form, wherever they stand", async () => {
  const Tree = z.object({
    at: z.date(),
    get children() {
      return z.array(Tree).optional();
    },
  });
  const input = z.object({
    when: z.date().min(new Date(0)).describe("When."),
    size: z.bigint().optional(),
    tree: Tree.optional(),
    either: z.array(z.union([z.literal("now"), z.date(), z.null()])).optional(),
    loose: z.coerce.date().optional(),
    text: z.string().optional(),
  });
  const seen: unknown[] = [];
  const tool = define(input, { run: (args) => void seen.push(args) });
  expect(tool.inputSchema.properties).toMatchObject({
    when: { type: "string", format: "date-time", description: "When." },
  });
  expect(JSON.stringify(tool.inputSchema)).not.toContain("~");
  const { call } = await startPair({ tools: [tool] });
  const when = "2024-02-29T10:00:00+02:00";
  const date = new Date(when);
  const tree = (at) => ({ at, children: [{ at }] });
  await call("t", {
    when,
    size: "9007199254740993",
    tree: tree(when),
    either: ["now", when, null],
    loose: 0,
    text: when,
  });
  await call("t", { when: "2024-02-29" });
  expect(seen).toEqual([
    {
      when: date,
      size: 9007199254740993n,
      tree: tree(date),
      either: ["now", date, null],
      loose: new Date(0),
      text: when,
    },
    { when: new Date("2024-02-29T00:00:00Z") },
  ]);
  for (const bad of ["2023-02-30", "2024-13-01", "2024-02-29T10:00:00", "1960-01-01", "tomorrow", 5])
    expect((await call("t", { when: bad })).error).toMatchObject({
      message: expect.stringMatching(/^when: /),
      ran: "no",
    });
});
