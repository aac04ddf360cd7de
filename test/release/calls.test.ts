import { expect, test } from "vitest";
import { aborted, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { heldToolOf, inEachPairing, startMixed } from "./mixed.js";
import { DATA, IMAGE } from "./samples.js";

inEachPairing((pairing) => {
  const { askUserTool, content, defineTool, ToolError } = pairing.clientBuild.client;
  const echo = defineTool({ name: "echo", input: { type: "object" }, run: (args) => args });

  async function startWork(options?: object) {
    const mixed = await startMixed(pairing, options);
    const work = heldToolOf(pairing.clientBuild, "work");
    return { ...mixed, work, listener: await mixed.client.listen("c1", { name: "desk", tools: [work.tool, echo] }) };
  }

  test("a tool's declaration arrives whole, and can be replaced", async () => {
    const { conversation, listener, call } = await startWork();
    const inputSchema = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
    const traits = { description: "Looks.", effect: "read", sensitivity: "private", timeoutMs: 9000 } as const;
    await listener.setTools([defineTool({ name: "look", input: inputSchema, run: () => "seen", ...traits })]);
    expect(await conversation.tools()).toMatchObject([{ name: "look", inputSchema, ...traits }]);
    expect(await conversation.listeners()).toMatchObject([{ id: listener.id, name: "desk", subject: "laptop" }]);
    expect((await call("look", { path: "a" })).text).toBe("seen");
    expect((await call("look")).error).toMatchObject({ code: "invalid_arguments", ran: "no" });
  });

  test("every kind of value goes there and back", async () => {
    const { call } = await startWork();
    expect((await call("echo", DATA)).output).toEqual(DATA);
  });

  test("a value larger than one message goes there and back in chunks", async () => {
    const { call } = await startWork({ limits: { maxMessageBytes: 65_536 } });
    const text = "żółć 😀".repeat(20_000);
    expect((await call("echo", { text })).output).toEqual({ text });
  });

  test("a value that today's peers would send in pieces goes there and back", async () => {
    const { call } = await startWork();
    const text = "żółć 😀".repeat(20_000);
    expect((await call("echo", { text })).output).toEqual({ text });
  });

  test("a handler gets its context, reports progress, and returns an image", async () => {
    const { call, work } = await startWork();
    const updates: unknown[] = [];
    const outcome = call("work", {}, { turnId: "t1", onProgress: (update) => updates.push(update) });
    const { context, finish } = await work.started();
    expect(context).toMatchObject({ conversationId: "c1", callId: "call_1", turnId: "t1" });
    context.progress({ done: 1 });
    await until(() => expect(updates).toEqual([{ done: 1 }]));
    finish(content("The screen.", IMAGE).withOutput({ width: 1 }));
    const blocks = [{ type: "text", text: "The screen." }, IMAGE];
    expect(await outcome).toMatchObject({ ok: true, content: blocks, output: { width: 1 } });
  });

  test("errors keep their details", async () => {
    const { call, work } = await startWork();
    const details = { code: "unavailable", category: "busy", ran: "no", retryable: true, retryAfterMs: 50 } as const;
    const outcomes = [call("work"), call("work")];
    (await work.started(1)).fail(new ToolError("Try later.", { ...details, output: { queue: 3 } }));
    (await work.started(2)).fail(new Error("It broke."));
    expect(await Promise.all(outcomes)).toMatchObject([
      { ok: false, error: { message: "Try later.", ...details }, output: { queue: 3 } },
      { ok: false, error: { code: "tool_error", message: expect.stringContaining("It broke."), ran: "yes" } },
    ]);
  });

  test("cancelling a call aborts its handler", async () => {
    const { call, work } = await startWork();
    const controller = new AbortController();
    const outcome = call("work", {}, { signal: controller.signal });
    const run = await work.started();
    controller.abort();
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "maybe" });
    await aborted(run);
  });

  test("messages go both ways", async () => {
    const { conversation, listener } = await startWork();
    const [atServer, atClient] = [collect(conversation, "message"), collect(listener, "message")];
    await listener.send(DATA);
    expect(await conversation.send(DATA)).toBe(1);
    await until(() => expect([atServer.map(({ data }) => data), atClient]).toEqual([[DATA], [DATA]]));
  });

  test("a watcher sees its peers and their calls", async () => {
    const { call, join } = await startWork();
    const watcher = await (await join("phone")).listen("c1", { watch: true });
    const seen = collect(watcher, "call");
    await call("echo", { n: 1 });
    const finished = { name: "echo", args: { n: 1 }, state: "finished", outcome: { ok: true } };
    await until(() => expect(seen.at(-1)).toMatchObject(finished));
    expect(watcher.peers.map(({ subject }) => subject).sort()).toEqual(["laptop", "phone"]);
  });

  test("a person answers ask_user", async () => {
    const { call, client } = await startMixed(pairing);
    await client.listen("c1", { tools: [askUserTool(() => ({ answers: [{ selected: ["Blue"] }] }))] });
    const questions = [{ question: "Which colour?", options: [{ label: "Red" }, { label: "Blue" }] }];
    const answers = [{ question: "Which colour?", selected: ["Blue"] }];
    expect((await call("ask_user", { questions })).output).toEqual({ answers });
  });

  test("a token is refreshed, and its revocation closes the client", async () => {
    const { server, client, tokenOf } = await startWork();
    const [states, token] = [collect(client, "state"), await tokenOf("laptop")];
    await client.refreshToken(token);
    await server.revoke({ token });
    await until(() => expect(states.at(-1)).toMatchObject({ state: "closed", error: { code: "revoked" } }));
  });

  test("a client that says goodbye is not waited for", async () => {
    const { call, client, work } = await startWork({ resumeWindowMs: 600_000 });
    const outcome = call("work");
    await work.started();
    await client.close();
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  });
});
