import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { answering, collect } from "../support/held-tool.js";
import { startPair } from "../support/pair.js";

const ALL = ["edit", "git_log", "read"];
const tools = ALL.map((name) => answering(name, name, { effect: name === "edit" ? "write" : "read" }));
const start = (server = {}) => startPair({ tools, server });

/** The names on offer, having checked that exactly those can be called. */
async function offered(conversation: any) {
  const names = (await conversation.tools()).map(({ name }) => name);
  const outcomes = await conversation.dispatchBatch(ALL.map((name) => ({ name })));
  expect(outcomes.filter(({ ok }) => ok).map(({ name }) => name)).toEqual(names);
  return names;
}

test("the offer can be narrowed and widened between turns, for every handle on that conversation only", async () => {
  const { server, client, conversation, call } = await start();
  await client.listen("c2", { tools });
  const changes = collect(conversation, "toolsChanged");
  conversation.setOffer((tool) => tool.effect === "read");
  expect(await offered(server.conversation("c1"))).toEqual(["git_log", "read"]);
  expect(await offered(server.conversation("c2"))).toEqual(ALL);
  expect((await call("edit")).error).toMatchObject({
    code: "unknown_tool",
    message: '"edit" is not on offer at the moment. You can call: git_log, read.',
  });
  conversation.setOffer(["git_*", "edit"]);
  expect(await offered(conversation)).toEqual(["edit", "git_log"]);
  conversation.setOffer([]);
  expect(await offered(conversation)).toEqual([]);
  conversation.setOffer(undefined);
  expect(await offered(conversation)).toEqual(ALL);
  expect(changes).toHaveLength(4);
  expect(() => conversation.setOffer("read")).toThrow("a list of names or a function");
});

test("a sub-agent can only narrow its parent's offer, and follows changes to it", async () => {
  const { conversation } = await start();
  const child = conversation.child({ tools: ["read", "edit"] });
  const grandchild = child.child({ tools: ["*"] });
  expect(await offered(grandchild)).toEqual(["edit", "read"]);
  conversation.setOffer(["read", "git_log"]);
  expect(await offered(grandchild)).toEqual(["read"]);
  child.setOffer(undefined);
  expect(await offered(grandchild)).toEqual(["git_log", "read"]);
});

test("one hook can defer tools and another show them, but not beyond setOffer", async () => {
  const hooks = [{ offer: () => "deferred" }, { offer: ({ name }, { childId }) => name === childId || undefined }];
  const { conversation } = await start({ hooks });
  expect(await offered(conversation)).toEqual([]);
  expect(await conversation.tools({ includeDeferred: true })).toHaveLength(3);
  expect(await offered(conversation.child({ id: "edit" }))).toEqual(["edit"]);
  conversation.setOffer(["read"]);
  expect(await offered(conversation.child({ id: "edit" }))).toEqual([]);
  expect(await conversation.tools({ includeDeferred: true })).toHaveLength(1);
});

test.each([
  ["says false", () => false],
  ["throws", () => JSON.parse("{")],
  ["is async", async () => false],
])("an offer hook that %s hides the tool, whatever another says", async (_, decide) => {
  const { conversation } = await start({
    hooks: [{ offer: () => true }, { offer: ({ name }) => (name === "edit" ? decide() : undefined) }],
  });
  expect(await offered(conversation)).toEqual(["git_log", "read"]);
});

test("an alias calls its tool, through a chain, is not advertised, and is repeated in the outcome", async () => {
  const { conversation, call } = await start({ aliases: { Read: "read", cat: "Read" } });
  expect(await call("cat")).toMatchObject({ name: "cat", output: "read" });
  expect(await offered(conversation)).toEqual(ALL);
  expect((await call("toString")).error.code).toBe("unknown_tool");
});

test.each([
  ["Edit", "edit"],
  ["edit", "Edit"],
])("a rule or an offer that names %s holds for a call of %s", async (named, called) => {
  const { conversation, call } = await start({ aliases: { Edit: "edit" } });
  conversation.setOffer([named]);
  expect((await call(called)).ok).toBe(true);
  conversation.setPolicy({ deny: [named] });
  expect((await call(called)).error.code).toBe("denied");
});

test("a client's tool that has an alias's name is not offered", async () => {
  const { conversation, call } = await start({ aliases: { git_log: "read" } });
  expect((await conversation.tools()).map(({ name }) => name)).toEqual(["edit", "read"]);
  expect((await call("git_log")).output).toBe("read");
});

test("aliases that go in a circle, or lead to no name, are refused", () => {
  expect(() => createToolServer({ aliases: { a: "b", b: "a" } })).toThrow("a → b → a");
  expect(() => createToolServer({ aliases: { a: "b c" } })).toThrow("aliases.a");
});
