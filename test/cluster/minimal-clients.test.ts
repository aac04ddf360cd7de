import { describe, expect, test } from "vitest";
import { until } from "../support/pair.js";
import { rawTool } from "../support/raw-client.js";
import { redisServer } from "../support/redis.js";
import { startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("a minimal JSON client on another node", () => {
  async function start() {
    const cluster = await startTwo();
    const client = await cluster.raw(cluster.b);
    await client.listen("c1", [rawTool("echo")]);
    return { ...cluster, client };
  }

  test("replies with a ticket, without one, or before it is asked", async () => {
    const { a, client } = await start();
    for (const fields of [{}, { ticket: undefined }]) {
      const outcome = a.call("echo");
      client.reply(await client.next("ToolCallForward"), "said", fields);
      expect((await outcome).output).toBe("said");
    }
    client.reply({ conversationId: "c1", callId: "early" }, "unasked");
    await client.sync();
    expect((await a.conversation.dispatch({ id: "early", name: "echo" })).output).toBe("unasked");
    expect(await client.sync()).toEqual([]);
  });

  test.each([{}, { ticket: undefined }])("fails its call with a malformed reply %j", async (fields) => {
    const { a, client } = await start();
    const outcome = a.call("echo");
    client.reply(await client.next("ToolCallForward"), "said", { ...fields, isError: "perhaps" });
    expect((await outcome).error).toMatchObject({ code: "invalid_result", ran: "yes" });
  });

  test("cannot answer a call that went to another listener", async () => {
    const { a, b, client, raw } = await start();
    const other = await raw(b);
    await other.listen("c1", [rawTool("echo")]);
    const outcome = a.call("echo", {}, { turnId: "turn" });
    const forward = await client.next("ToolCallForward");
    other.reply(forward, "stolen");
    await other.sync();
    client.reply(forward, "own");
    expect((await outcome).output).toBe("own");
  });

  test("fails fast, though the servers have a resume window", async () => {
    const { a, client } = await start();
    const outcome = a.call("echo");
    await client.next("ToolCallForward");
    await client.close();
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
  });

  test("is not sent a call twice when another node takes its turn up, and its result is kept", async () => {
    const { a, agent, client, keys } = await start();
    const first = a.call("echo", {}, { turnId: "turn" });
    const forward = await client.next("ToolCallForward");
    await a.server.close();
    expect((await first).error.ran).toBe("maybe");
    client.reply(forward, "said", { ticket: undefined });
    await until(async () => expect(await keys("*:replies:*")).toHaveLength(1));
    expect((await agent().call("echo", {}, { turnId: "turn" })).output).toBe("said");
    expect((await client.sync()).map(({ type }) => type)).not.toContain("ToolCallForward");
  });
});
