import { skills, toolSearch } from "toolferry/extras";
import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { agentOf, directoryWith, startAgent } from "./agent.js";

const library = (options?: object) =>
  skills(
    directoryWith({
      "pdf/SKILL.md": "---\nname: pdf\ndescription: Fill in forms.\ntools: [fill, read, absent]\n---\nBe neat.\n",
      "deploy/SKILL.md":
        "---\nname: deploy\ndescription: Go live.\ntools: ship read\ndisable-model-invocation: true\n---\nCareful.",
      "README.md": "Not a skill.",
    }),
    options,
  );
const tools = [answering("read", ""), ...["fill", "ship", "loose"].map((n) => answering(n, n, { deferred: true }))];
const AT_FIRST = ["load_skill", "loose", "read"];

test("load_skill returns the instructions and offers the skill's deferred tools", async () => {
  const { call, offered, conversation } = await startAgent(library(), tools);
  expect(await offered()).toEqual(AT_FIRST);
  expect((await call("fill")).error.code).toBe("unknown_tool");
  const [loaded, filled] = await conversation.dispatchBatch([
    { name: "load_skill", args: { name: "pdf" } },
    { name: "fill" },
  ]);
  expect(loaded.text).toBe("Be neat.\n\n[Tools for this skill: fill, read]");
  expect(loaded.output).toEqual({ name: "pdf", instructions: "Be neat.", tools: ["fill", "read"] });
  expect(filled.output).toBe("fill");
  expect(await offered()).toEqual(["fill", ...AT_FIRST]);
});

test("the model is told only of the skills that it may load", async () => {
  const { call, conversation } = await startAgent(library(), tools);
  expect((await conversation.tools())[0].description).toMatch(/covers:\n- pdf: Fill in forms.$/);
  expect((await call("load_skill", { name: "../deploy" })).error).toMatchObject({
    code: "invalid_arguments",
    category: "not_found",
    message: 'There is no skill named "../deploy". You can load: pdf.',
  });
});

test.for([
  ["deploy", "ship", "Careful."],
  ["pdf", "fill", "Be neat."],
])("%s is closed, so only the application can load it", async ([name, tool, instructions]) => {
  const all = library({ closed: ["pdf"] });
  const { call, offered, conversation } = await startAgent(all, tools);
  const { error } = await call("load_skill", { name });
  expect(error).toMatchObject({ code: "denied", category: "skill_closed", ran: "no" });
  expect(await offered()).toEqual(AT_FIRST);
  expect(await all.load(conversation, name)).toMatchObject({ instructions });
  expect((await call(tool)).output).toBe(tool);
});

test("a load belongs to one agent of one conversation, until it is forgotten", async () => {
  const { call, offered, other, conversation } = await startAgent(library(), tools);
  await call("load_skill", { name: "pdf" });
  expect([await other.offered(), await agentOf(conversation.child()).offered()]).toEqual([AT_FIRST, AT_FIRST]);
  await conversation.forget();
  expect(await offered()).toEqual(AT_FIRST);
});

test.for([
  ["policy", [], { policy: { deny: ["fill"] } }],
  ["another hook", [{ offer: ({ name }: any) => name !== "fill" && undefined }], {}],
])("a skill neither offers nor names what %s withholds", async ([, hooks, server]: any) => {
  const { call, offered } = await startAgent([library(), ...hooks], tools, server);
  expect((await call("load_skill", { name: "pdf" })).text).toBe("Be neat.\n\n[Tools for this skill: read]");
  expect(await offered()).toEqual(AT_FIRST);
});

test.for(["before", "after"])("with search added %s, a closed skill's tools stay closed", async (order) => {
  const hooks = [toolSearch({ budget: 1 }), library()];
  const { call, offered } = await startAgent(order === "before" ? hooks : hooks.reverse(), tools);
  const search = async (query: string) => (await call("tool_search", { query })).output;
  expect(await search("ship")).toEqual({ tools: [], evicted: [] });
  expect((await call("ship")).error.code).toBe("unknown_tool");
  await search("fill");
  expect(await offered()).toEqual(["fill", "load_skill", "read", "tool_search"]);
  await call("load_skill", { name: "pdf" });
  expect(await search("loose")).toEqual({ tools: ["loose"], evicted: [] });
  expect(await offered()).toEqual(["fill", ...AT_FIRST, "tool_search"]);
});

test("a misspelt name in an option is refused, since it would leave a skill open", () => {
  expect(() => library({ closed: ["pfd"] })).toThrow('closed names "pfd", but there is no such skill');
});
