import { tmpdir } from "node:os";
import fc from "fast-check";
import { anthropicTools } from "toolferry/anthropic";
import { askUserTool } from "toolferry/client";
import { openaiChatTools } from "toolferry/openai";
import { osTools } from "toolferry/os";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { answering } from "../support/held-tool.js";
import { startPair } from "../support/pair.js";
import { API_NAMES, startAgent } from "./agents.js";
import { RULES } from "./provider-rules.js";
import { echo, TUPLE, UNION, withSchema } from "./samples.js";

const object = (properties: object, rest = {}) => ({ type: "object", properties, ...rest });
const AWKWARD = {
  tuple: TUPLE,
  union: UNION,
  scalar: { type: "string" },
  draft4: object({ n: { type: "number", exclusiveMinimum: true, required: true }, m: { type: "any" }, k: null }),
  loop: object({ next: { $ref: "#" } }, { required: ["next"] }),
  bare: object({ list: { type: "array" }, word: { type: "string", pattern: "^\\p{L}+$" } }),
  odata: object({ $filter: { type: "string" }, top: { description: "half \ud83d" } }),
};
const awkwardTools = Object.entries(AWKWARD).map(([name, schema]) => withSchema(name, schema));

async function adapted(schema: object) {
  const { offer, warnings } = await startAgent("anthropic", [withSchema("t", schema)]);
  return { schema: (await offer())[0]?.input_schema, warnings };
}

describe.each(API_NAMES)("%s", (name) => {
  test("schemas that the provider would refuse are adapted or left out, and the declared ones still decide", async () => {
    const calls = [
      { id: "a", name: "echo", args: { say: "hi" } },
      { id: "b", name: "tuple", args: { at: [1, "x"] } },
      { id: "c", name: "union", args: { action: "move" } },
    ];
    const { api, ask, turn, warnings } = await startAgent(name, [echo, ...awkwardTools], { calls });
    for (const raw of [TUPLE, UNION, AWKWARD.scalar, AWKWARD.draft4]) {
      await expect(ask(api.declare("raw", raw))).rejects.toMatchObject({ status: 400 });
    }
    expect((await turn()).texts).toEqual(["hi", '{"at":[1,"x"]}', expect.stringContaining("invalid_arguments")]);
    expect(Object.fromEntries(warnings.map(({ tool, action }) => [tool, action]))).toEqual({
      ...{ draft4: "adapted", loop: "adapted", scalar: "omitted", union: "adapted" },
      ...(name === "anthropic" && { odata: "adapted" }),
    });
  });

  test("the built-in tools pass without a warning, and so does having no tools", async () => {
    for (const tools of [[...osTools({ root: tmpdir() }), askUserTool(() => ({ answers: [] }))], []]) {
      const { ask, warnings, requests } = await startAgent(name, tools, { text: "Hi" });
      await ask();
      expect([requests.length, warnings]).toEqual([1, []]);
    }
  });
});

test("a draft-07 tuple keeps its meaning", async () => {
  const at = { type: "array", prefixItems: TUPLE.properties.at.items, maxItems: 2, items: {} };
  expect((await adapted(TUPLE)).schema).toEqual(object({ at }));
});

test("alternatives at the root become one object that describes them", async () => {
  const action = { anyOf: [{ const: "move" }, { const: "stop" }] };
  expect((await adapted(UNION)).schema).toEqual({
    ...object({ action, to: { type: "string" }, force: { type: "boolean" } }, { required: ["action"] }),
    description: 'Give the arguments of one of these forms: { action: "move", to } or { action: "stop", force? }.',
  });
});

test("references are written out, and a root allOf is merged, without a warning", async () => {
  const definitions = {
    base: object({ id: { $ref: "#/definitions/id" } }, { required: ["id"] }),
    id: { type: "integer" },
  };
  const given = { definitions, allOf: [{ $ref: "#/definitions/base" }, object({ $ref: true, type: true })] };
  const { conversation } = await startPair({ tools: [withSchema("t", given)] });
  const onWarning = vi.fn();
  const [{ function: tool }] = await openaiChatTools(conversation, { onWarning });
  expect(tool.parameters).toEqual(object({ id: { type: "integer" }, $ref: {}, type: {} }, { required: ["id"] }));
  expect(onWarning).not.toHaveBeenCalled();
});

test("definitions that would grow without bound are written out only in part", async () => {
  const refs = (n: number) => Object.fromEntries([..."abcdef"].map((key) => [key, { $ref: `#/$defs/${n}` }]));
  const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, object(refs((n + 1) % 40))]));
  const { schema, warnings } = await adapted(object(refs(0), { $defs }));
  expect(JSON.stringify(schema).length).toBeLessThan(100_000);
  expect(schema.properties.a.properties.b.type).toBe("object");
  expect(warnings[0].message).toContain("too many to write out");
});

test("a required argument whose name Anthropic refuses leaves the tool out", async () => {
  const { schema, warnings } = await adapted(object({ "a[]\x1b": {} }, { required: ["a[]\x1b"] }));
  expect(schema).toBeUndefined();
  expect(warnings[0].message).toContain('left out: its required argument "a[]⟨U+001B⟩"');
});

test("tools beyond the 128 of Chat Completions are left out", async () => {
  const tools = Array.from({ length: 130 }, (_, n) => answering(`t${100 + n}`, ""));
  const { ask, warnings } = await startAgent("chat", tools, { text: "Hi" });
  await ask();
  expect(warnings.map(({ tool }) => tool)).toEqual(["t228", "t229"]);
});

test("by default a warning goes to the process, once", async () => {
  const emit = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emit.mockRestore());
  const { conversation } = await startPair({ tools: [withSchema("word", AWKWARD.scalar)] });
  for (const _ of [1, 2]) await anthropicTools(conversation);
  expect(emit.mock.calls).toEqual([['Tool "word" is left out: its arguments are not an object.', "ToolferryWarning"]]);
});

test("whatever is declared as a schema, every provider takes what is offered", async () => {
  const words = `type properties required items prefixItems additionalItems anyOf oneOf allOf not enum const $ref $defs $id
    pattern patternProperties additionalProperties minimum maxItems multipleOf description dependentRequired toString`;
  const key = fc.constantFrom(...words.split(/\s+/));
  const { schema } = fc.letrec((tie) => ({
    schema: fc.dictionary(key, tie("value"), { maxKeys: 5, noNullPrototype: true }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("object", "array", "#", "#/properties", "(", "a b", true, false, null, -1, 2, 0.5),
      tie("schema"),
      fc.array(tie("value"), { maxLength: 3 }),
    ),
  }));
  const tools = fc.sample(schema, { seed: 8, numRuns: 1000 }).map((input, n) => withSchema(`t${n}`, input));
  const { conversation } = await startPair({ tools });
  const offered = await anthropicTools(conversation, { onWarning() {} });
  expect(offered.length).toBeGreaterThan(900);
  RULES.anthropic({ tools: offered, messages: [] });
  const flat = offered.map(({ name, input_schema }) => ({ name, parameters: input_schema, strict: false }));
  RULES.responses({ tools: flat, input: [] });
});
