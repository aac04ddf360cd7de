import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("messages between nodes", () => {
  test("arrive once and in order both ways, while Redis connections are cut", async () => {
    const { a, b, host, redis } = await startTwo();
    const heard = collect(a.conversation, "message");
    const { listener, messages, gaps } = await host(b);
    await a.sees(true);
    for (const n of upTo(2000)) {
      await Promise.all([a.conversation.send(n), listener.send(n)]);
      if (n % 200 === 100) await redis.cutConnections();
    }
    await until(() => expect([messages.length, heard.length]).toEqual([2000, 2000]));
    expect([messages, heard.map(({ data }) => data), gaps]).toEqual([upTo(2000), upTo(2000), []]);
  });

  test("are not lost while a client moves between live nodes, the sender's among them", async () => {
    const { b, node, host } = await startTwo();
    const [a, c] = [await node(), await node()];
    const heard = collect(a.conversation, "message");
    const { listener, messages, gaps, moveTo } = await host(b);
    await a.sees(true);
    let sent = 0;
    const timer = setInterval(() => Promise.all([a.conversation.send(sent), listener.send(sent++)]), 1);
    const resumed = [];
    for (const next of [c, b, a, c, a, b, b, c]) resumed.push(await moveTo(next));
    clearInterval(timer);
    expect(resumed).toEqual(Array(8).fill(true));
    await until(() => expect([messages.at(-1), heard.at(-1)?.data]).toEqual([sent - 1, sent - 1]));
    expect([messages, heard.map(({ data }) => data), gaps]).toEqual([upTo(sent), upTo(sent), []]);
  });

  test("keep their place among the calls for a client that is away", async () => {
    const { a, b, node, host } = await startTwo();
    const tool = defineTool({ name: "note", run: () => void messages.push("call") });
    const { messages, leave, moveTo } = await host(b, { tools: [tool] });
    leave();
    await a.sees(false);
    const states = collect(a.conversation, "callState");
    await a.conversation.send("before");
    const outcome = a.call("note");
    await until(() => expect(states.at(-1).state).toBe("running"));
    await a.conversation.send("after");
    await moveTo(await node());
    await outcome;
    await until(() => expect(messages).toEqual(["before", "call", "after"]));
  });

  test("reach a client that was away when their sender closed", async () => {
    const { a, b, host } = await startTwo();
    const { messages, leave, moveTo } = await host(b);
    leave();
    await a.sees(false);
    await a.conversation.send("last words");
    await a.server.close();
    await moveTo(b);
    await until(() => expect(messages).toEqual(["last words"]));
  });

  test("pace a sender that awaits them, where the client is slower", async () => {
    const { a, b, raw } = await startTwo({ limits: { maxUnsentBytes: 4 * 2 ** 20 } });
    const client = await raw(b);
    await client.listen("c1");
    client.socket.pause();
    const sending = (async () => {
      for (const _ of upTo(80)) await a.conversation.send("x".repeat(2 ** 19));
    })();
    // Time enough to overrun the limit, were nothing holding the sender back.
    await Promise.race([client.closed, new Promise((resolve) => setTimeout(resolve, 1200))]);
    client.socket.resume();
    await sending;
    await until(() => expect(client.inbox.length).toBe(80));
  });
});
