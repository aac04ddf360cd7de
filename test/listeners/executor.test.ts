import { expect, test } from "vitest";
import { answering, collect, heldTool } from "../support/held-tool.js";
import { startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

async function twoWindows() {
  const started = await startServer();
  const open = async (label: string, extra: string) =>
    (await started.join()).listen("c1", {
      tools: [answering("bash", label, { description: label }), answering(extra, label)],
    });
  return { ...started, first: await open("first", "open"), second: await open("second", "click") };
}

test("the tools on offer are the union, each as its executor defines it", async () => {
  const { conversation, call } = await twoWindows();
  const tools = await conversation.tools();
  expect(tools.map((tool) => tool.name)).toEqual(["bash", "click", "open"]);
  expect(tools[0].description).toBe("first");
  expect([(await call("open")).output, (await call("click")).output]).toEqual(["first", "second"]);
});

test("the listener that has listened longest runs every call, until it leaves", async () => {
  const { conversation, call, first } = await twoWindows();
  await first.setTools([answering("bash", "first again")]);
  const outcomes = await Promise.all(Array.from({ length: 20 }, () => call("bash")));
  expect(new Set(outcomes.map((outcome) => outcome.output))).toEqual(new Set(["first again"]));
  await first.close();
  expect((await call("bash")).output).toBe("second");
  expect((await conversation.tools())[0].description).toBe("second");
});

test("a dispatch can name its executor, and never gets another", async () => {
  const { call, second } = await twoWindows();
  expect((await call("bash", {}, { listener: second.id })).output).toBe("second");
  expect((await call("bash")).output).toBe("first");
  for (const listener of [second.id, "nobody"]) {
    const { error } = await call("open", {}, { listener });
    expect(error).toMatchObject({ code: "no_listener", ran: "no", message: expect.stringContaining(listener) });
  }
});

test("a listener that names itself after another's id is not taken for it", async () => {
  const { call, join, second } = await twoWindows();
  await (await join()).listen("c1", { name: second.id, tools: [answering("bash", "impostor")] });
  await second.close();
  expect((await call("bash", {}, { listener: second.id })).error?.code).toBe("no_listener");
});

test("of two windows that offer bash one runs it, and the other sees who does", async () => {
  const { call, join } = await startServer();
  const [here, there] = [heldTool("bash"), heldTool("bash")];
  const first = await (await join()).listen("c1", { tools: [here.tool], name: "left" });
  const second = await (await join()).listen("c1", { tools: [there.tool], watch: true });
  const seen = collect(second, "call");
  const outcome = call("bash");
  (await here.started()).finish("done");
  expect((await outcome).output).toBe("done");
  await until(() => expect(seen.at(-1)).toMatchObject({ state: "finished", executor: { id: first.id, name: "left" } }));
  expect(there.runs).toEqual([]);
});

test("a listener that leaves takes only its own calls with it", async () => {
  const { call, join } = await startServer();
  const [a, b] = [heldTool("a"), heldTool("b")];
  const leaving = await (await join()).listen("c1", { tools: [a.tool] });
  await (await join()).listen("c1", { tools: [b.tool, answering("a", "second run")] });
  const [lost, kept] = [call("a"), call("b")];
  await a.started();
  await leaving.close();
  expect((await lost).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  (await b.started()).finish("kept");
  expect((await kept).output).toBe("kept");
});

test("only the executor can settle a call, even when another knows its ticket", async () => {
  const { url, own, call } = await startServer();
  const [executor, other] = [own(await RawClient.greet(url)), own(await RawClient.greet(url))];
  for (const raw of [executor, other]) await raw.listen("c1", [rawTool("bash")]);
  const outcome = call("bash");
  const forward = await executor.next("ToolCallForward");
  other.reply(forward, "forged");
  other.reply(forward, "forged", { ticket: undefined });
  expect((await other.sync()).map((frame) => frame.code)).toEqual(["not_asked", "not_asked"]);
  executor.reply(forward, "real");
  expect((await outcome).output).toBe("real");
});

test("two conversations that use one call id cannot see or settle each other's call", async () => {
  const { server, url, own } = await startServer();
  const [one, two] = [own(await RawClient.greet(url)), own(await RawClient.greet(url))];
  await one.listen("c1", [rawTool("t")], { watch: true });
  await two.listen("c2", [rawTool("t")], { watch: true });
  const outcomes = ["c1", "c2"].map((id) => server.conversation(id).dispatch({ id: "call_0", name: "t" }));
  const [first, second] = [await one.next("ToolCallForward"), await two.next("ToolCallForward")];
  one.reply(second, "forged");
  expect((await one.next("Error")).code).toBe("not_listening");
  one.reply({ ...second, conversationId: "c1" }, "forged");
  one.reply(first, "one");
  expect((await outcomes[0]).output).toBe("one");
  two.reply(second, "two");
  expect((await outcomes[1]).output).toBe("two");
  expect(new Set((await one.sync()).map((frame) => frame.conversationId))).toEqual(new Set(["c1"]));
});
