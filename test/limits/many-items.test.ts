import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { startTwo } from "../cluster/start-cluster.js";
import { openSqlite } from "../store/stores.js";
import { CODECS, startPair, startServer } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";
import { redisServer } from "../support/redis.js";

const keyed = (length) => Object.fromEntries(Array.from({ length }, (_, i) => [`k${i}`, i]));
const rowsOf = (length) => Array.from({ length }, (_, id) => ({ id, name: `é ${id}`, ok: true, score: id / 8 }));

function returning(output) {
  const runs = { count: 0 };
  const run = () => {
    runs.count++;
    return output;
  };
  return { runs, tools: [defineTool({ name: "dump", input: { type: "object" }, run })] };
}

describe.each(CODECS)("maxObjectKeys in %s", (codec) => {
  const limits = { maxObjectKeys: 5000 };
  const named = expect.stringContaining("maxObjectKeys = 5000");
  const [most, over] = [{ a: keyed(5000) }, { a: keyed(5001) }];

  test("a client that ignores it has its result, progress, message and tools refused, and stays", async () => {
    const { server, url, own, call } = await startServer({ limits });
    const heard: unknown[] = [];
    server.on("message", ({ data }) => heard.push(data));
    const client = own(await RawClient.greet(url, {}, { codec }));
    expect(client.welcome.limits).toMatchObject(limits);
    await client.listen("c1", [rawTool("dump")]);

    const outcome = call("dump", {}, { onProgress: (update) => heard.push(update) });
    const forward = await client.next("ToolCallForward");
    client.send({ ...forward, type: "ToolProgress", update: over });
    client.reply(forward, over);
    expect((await outcome).error).toMatchObject({ code: "too_large", ran: "yes", message: named });

    client.send({ type: "Message", conversationId: "c1", data: over });
    client.send({
      type: "Listen",
      conversationId: "c1",
      tools: [rawTool("wide", { inputSchema: { properties: over.a } })],
    });
    client.send({ type: "Message", conversationId: "c1", data: most });
    expect(await client.sync()).toMatchObject([{ message: named }, { code: "too_large", message: named }]);
    expect(heard).toEqual([most]);
    expect(await server.conversation("c1").tools()).toMatchObject([{ name: "dump" }]);
  });

  test("a toolferry client keeps to it, and so do arguments and the server's messages", async () => {
    const { runs, tools } = returning(over);
    const { call, listener, conversation } = await startPair({ codec, tools, server: { limits } });
    for (const args of [over, JSON.stringify(over)]) {
      expect((await call("dump", args)).error).toMatchObject({ code: "too_large", ran: "no", message: named });
    }
    expect(runs.count).toBe(0);
    for (const args of [most, JSON.stringify(most)]) {
      expect((await call("dump", args)).error).toMatchObject({ code: "too_large", ran: "yes", message: named });
    }
    await expect(listener.send(over)).rejects.toMatchObject({ code: "too_large", message: named });
    await expect(conversation.send(over)).rejects.toMatchObject({ code: "too_large", message: named });
  });
});

test("300,000 rows pass the default limits", async () => {
  const rows = rowsOf(300_000);
  const { call } = await startPair(returning(rows));
  const { output } = await call("dump");
  expect([output.length, output[0], output.at(-1)]).toEqual([300_000, rows[0], rows.at(-1)]);
});

describe.each([
  ["memory", () => undefined],
  ["SQLite", openSqlite],
])("the record of a result with many items, in %s", (_, open) => {
  const rows = rowsOf(2000);
  const again = (conversation) => conversation.dispatch({ id: "1", name: "dump", args: {} }, { turnId: "turn" });

  test.each(CODECS)("answers a repeat, whatever the application did to the first output (%s)", async (codec) => {
    const { runs, tools } = returning(rows);
    const { conversation } = await startPair({ codec, tools, server: { store: open(), maxResultChars: 1e6 } });
    for (let i = 0; i < 3; i++) {
      const outcome = await again(conversation);
      expect(outcome.output).toEqual(rows);
      expect(outcome.text).toBe(JSON.stringify(rows));
      outcome.output.pop();
    }
    expect(runs.count).toBe(1);
  });

  test("holds what a hook has changed in place", async () => {
    const aroundCall = async (_call, next) => {
      const outcome = await next();
      outcome.output[0].name = "redacted";
      return outcome;
    };
    const { conversation } = await startPair({ ...returning(rows), server: { store: open(), hooks: { aroundCall } } });
    for (let i = 0; i < 2; i++) expect((await again(conversation)).output[0].name).toBe("redacted");
  });
});

test.skipIf(!redisServer)("a result with many items crosses nodes, and is there for the turn on each", async () => {
  const rows = rowsOf(2000);
  const { a, b, host } = await startTwo();
  const { runs, tools } = returning(rows);
  await host(b, { tools });
  for (const { server } of [a, b, a]) {
    const outcome = await server.conversation("c1").dispatch({ id: "1", name: "dump", args: {} }, { turnId: "turn" });
    expect(outcome.output).toEqual(rows);
  }
  expect(runs.count).toBe(1);
});
