import { describe, expect, test, vi } from "vitest";
import { CODECS, startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

const X = { conversationId: "c1", callId: "x" };

describe.each(CODECS)("the race table over a %s socket", (codec) => {
  async function start() {
    const started = await startServer();
    const listen = async (hello?: object, conversationId = "c1") => {
      const client = started.own(await RawClient.greet(started.url, hello, { codec }));
      await client.listen(conversationId, [rawTool("work")]);
      return client;
    };
    const onLate = vi.fn();
    started.server.on("lateReply", ({ outcome }) => onLate(outcome.output));
    const dispatch = () => started.conversation.dispatch({ id: "x", name: "work" });
    return { ...started, listen, dispatch, onLate };
  }

  test("an early reply is taken, a second is ignored, and nothing is forwarded", async () => {
    const { listen, dispatch } = await start();
    const client = await listen();
    client.reply(X, "first");
    client.reply(X, "second");
    await client.sync();
    expect([(await dispatch()).output, await client.sync()]).toEqual(["first", []]);
  });

  test("of two replies in one message the first stands, and the id's next use needs a ticket", async () => {
    const { listen, dispatch } = await start();
    const client = await listen();
    const first = dispatch();
    await client.next("ToolCallForward");
    client.send({ type: "ReplyToTool", ...X, output: 1 }, { type: "ReplyToTool", ...X, output: 2 });
    expect((await first).output).toBe(1);
    const second = dispatch();
    const forward = await client.next("ToolCallForward");
    client.reply(X, 3);
    expect(await client.sync()).toMatchObject([{ type: "Error", code: "ticket_required" }]);
    client.reply(forward, 4);
    expect((await second).output).toBe(4);
  });

  test("a client that chose tickets cannot reply without one", async () => {
    const client = await (await start()).listen({ features: ["tickets"] });
    client.reply(X, "early");
    expect(await client.sync()).toMatchObject([{ type: "Error", code: "ticket_required" }]);
  });

  test.each(["with", "without"])("a reply %s a ticket through a new socket is late", async (mode) => {
    const { listen, dispatch, onLate, server } = await start();
    const old = await listen();
    const outcome = dispatch();
    const forward = await old.next("ToolCallForward");
    await old.close();
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    const client = await listen();
    client.reply(mode === "with" ? forward : X, "stale");
    expect([await client.sync(), onLate.mock.calls, server.stats().earlyReplies]).toEqual([[], [["stale"]], 0]);
  });

  test("Unlisten fails calls and drops early replies, and a reply behind it is late", async () => {
    const { listen, dispatch, onLate, server } = await start();
    const client = await listen();
    const outcome = dispatch();
    const forward = await client.next("ToolCallForward");
    client.reply({ ...X, callId: "y" }, "early");
    await until(() => expect(server.stats().earlyReplies).toBe(1));
    client.send({ type: "Unlisten", conversationId: "c1" });
    client.reply(forward, "stale");
    expect((await outcome).error?.code).toBe("disconnected");
    expect(await client.sync()).toMatchObject([{ type: "ToolCallCancel", ticket: forward.ticket }]);
    expect(onLate.mock.calls).toEqual([["stale"]]);
    expect(server.stats()).toEqual({ connections: 1, listeners: 0, pendingCalls: 0, earlyReplies: 0 });
  });

  test("a client that was not asked can neither settle, fail nor report on a call", async () => {
    const { listen, conversation } = await start();
    const [asked, peer, outsider] = [await listen(), await listen(), await listen({}, "c2")];
    const onProgress = vi.fn();
    const outcome = conversation.dispatch({ id: "x", name: "work" }, { onProgress });
    const forward = await asked.next("ToolCallForward");
    for (const [client, code] of [
      [peer, "not_asked"],
      [outsider, "not_listening"],
    ] as const) {
      client.reply(forward, "wrong");
      client.reply(X, "wrong");
      client.reply(forward, "wrong", { content: 7 });
      client.send({ type: "ToolProgress", conversationId: "c1", ticket: forward.ticket, update: "wrong" });
      expect(await client.sync()).toMatchObject([{ code }, { code }, { code: "invalid_frame" }]);
    }
    asked.reply(forward, "right");
    expect([(await outcome).output, onProgress.mock.calls]).toEqual(["right", []]);
  });
});
