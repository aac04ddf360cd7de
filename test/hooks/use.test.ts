import { expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { startPair, startServer } from "../support/pair.js";

test.each([
  [{ beforecall() {} }, 'Did you mean "beforeCall"?'],
  [{ name: "mine", afterCal() {} }, 'Did you mean "afterCall"?'],
  [{ beforeCall: true }, "hooks.beforeCall must be a function"],
  [function makeHooks() {}, "not a function"],
  [undefined, "hooks takes an object"],
  [{ tools: [{ name: "plain" }] }, "defineTool"],
])("hooks that would do nothing are refused: %o", async (hooks, message) => {
  const { server } = await startServer();
  expect(() => server.use(hooks)).toThrow(message);
});

test("hooks whose tools are refused add none of them", async () => {
  const { server, conversation } = await startServer({ tools: [answering("taken", 1)] });
  expect(() => server.use({ tools: [answering("new", 1), answering("taken", 2)] })).toThrow('"taken"');
  expect((await conversation.tools()).map(({ name }) => name)).toEqual(["taken"]);
});

test("hooks may be a class with methods of its own, and bring tools", async () => {
  class Tally {
    #count = 0;
    tools = [answering("local", "here")];
    clientTools = [{ name: "remote", inputSchema: { type: "object" } }];
    afterCall() {
      this.#count++;
    }
    total() {
      return this.#count;
    }
  }
  const tally = new Tally();
  const { call, conversation } = await startServer({ hooks: tally });
  expect((await conversation.tools()).map(({ name }) => name)).toEqual(["local", "remote"]);
  expect([(await call("local")).output, tally.total()]).toEqual(["here", 1]);
});

test("forget and close reach every set of hooks, though one before it fails", async () => {
  const seen = [];
  const broken = () => JSON.parse("{");
  const hooks = [
    { forget: broken, close: broken },
    { forget: async () => broken(), close: async () => broken() },
    { forget: (id) => seen.push(id), close: () => seen.push("closed") },
  ];
  const tools = [answering("secret", 1, { sensitivity: "private" })];
  const { server, conversation, call } = await startPair({ tools, server: { hooks, policy: { taint: true } } });
  await call("secret");
  await conversation.forget();
  expect(await conversation.taint()).toBe("public");
  await server.close();
  expect(seen).toEqual(["c1", "closed"]);
});
