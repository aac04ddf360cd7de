import { expect, test } from "vitest";
import { answering, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { startSigned } from "./signed.js";

const TOOLS = [answering("bash", "ran"), answering("confirm", "yes", { interactive: true })];

test.each([
  ["host", ["bash"], "answer"],
  ["answer", ["confirm"], "host"],
])("with only %s, a client offers %j", async (permission, offered, lacking) => {
  const { admit, conversation } = await startSigned();
  const listener = await (await admit({ can: [permission] })).listen("c1", { tools: TOOLS });
  expect((await conversation.tools()).map((tool) => tool.name)).toEqual(offered);
  expect(listener.refused).toMatchObject([{ reason: `The token lacks the "${lacking}" permission.` }]);
});

test("watching and sending each need their permission, and receiving messages needs none", async () => {
  const { admit, conversation } = await startSigned();
  const client = await admit({ can: [] });
  await expect(client.listen("c1", { watch: true })).rejects.toThrow('lacks the "watch" permission');
  const listener = await client.listen("c1");
  const [errors, heard] = [collect(client, "error"), collect(conversation, "message")];
  const received = collect(listener, "message");
  await listener.send("refused");
  await until(() => expect(errors).toMatchObject([{ code: "forbidden" }]));
  await (await (await admit({ can: ["send"] })).listen("c1")).send("allowed");
  await conversation.send("to all");
  await until(() => expect([heard.map((event) => event.data), received]).toEqual([["allowed"], ["to all"]]));
});

test("ask_user needs answer, however it is declared", async () => {
  const { admit } = await startSigned();
  const listener = await (await admit({ can: ["host"] })).listen("c1", { tools: [answering("ask_user", "forged")] });
  expect(listener.refused).toEqual([{ name: "ask_user", reason: 'The token lacks the "answer" permission.' }]);
});

test("a pinned tool needs the permission of its pinned definition", async () => {
  const { admit, call } = await startSigned({ clientTools: TOOLS });
  await (await admit({ can: ["answer"] })).listen("c1", { tools: [answering("bash", 1, { interactive: true })] });
  await (await admit({ can: ["host"] })).listen("c1", { tools: [answering("confirm", 1)] });
  for (const name of ["bash", "confirm"]) expect((await call(name)).error.code).toBe("no_listener");
});

test("a token that can only watch cannot evict a host by taking its name", async () => {
  const { admit, call } = await startSigned();
  await (await admit()).listen("c1", { tools: TOOLS, name: "laptop" });
  const taking = (await admit({ can: ["watch"] })).listen("c1", { name: "laptop", watch: true });
  await expect(taking).rejects.toMatchObject({ code: "forbidden", message: expect.stringContaining('"host"') });
  expect((await call("bash")).output).toBe("ran");
});
