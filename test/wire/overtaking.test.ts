import { defineTool } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { collect, heldTool } from "../support/held-tool.js";
import { CODECS, until } from "../support/pair.js";
import { CROSSINGS, isLarge, LARGE, startSlowPair, TOOLS } from "./slow-pair.js";

describe.each(CROSSINGS)("during a large $what", ({ direction, name, args, arrived }) => {
  test.each(CODECS)("calls, progress, messages and a shorter value pass it, in %s", async (codec) => {
    const work = heldTool("work");
    const { call, link, conversation, listener } = await startSlowPair({ codec, tools: [work.tool] });
    const [up, down, updates] = [collect(conversation, "message"), collect(listener, "message"), []];
    const large = call(name, args);
    await link.carried(direction, 20_000);

    await Promise.all([listener.send("stop"), conversation.send("stop")]);
    const worked = call("work", {}, { onProgress: (update: unknown) => updates.push(update) });
    const data = LARGE.slice(0, 30_000);
    const echoed = call("echo", { data });
    const { context, finish } = await work.started();
    context.progress("half");
    finish("done");
    expect([(await worked).output, updates, up[0].data, down]).toEqual(["done", ["half"], "stop", ["stop"]]);
    expect(Buffer.from((await echoed).output).equals(data)).toBe(true);
    expect(link.bytes[direction]).toBeLessThan(LARGE.length / 2);

    link.speedUp();
    expect(arrived((await large).output)).toBe(true);
  });

  test("approvals pass it, whether the server or the client asks", async () => {
    const { call, link, client, server } = await startSlowPair();
    let asked = 0;
    const approve = () => ({ decision: ++asked && "allow" });
    await client.listen("server asks", { tools: TOOLS, approve });
    await client.listen("client asks", { tools: TOOLS, approve, trust: "ask" });
    await server.conversation("server asks").setPolicy({ trust: "ask" });
    void call(name, args);
    await link.carried(direction, 20_000);
    const outcomes = ["server asks", "client asks"].map((id) =>
      server.conversation(id).dispatch({ id: "call", name: "small" }),
    );
    expect([await Promise.all(outcomes), asked]).toMatchObject([[{ output: "ok" }, { output: "ok" }], 2]);
    expect(link.bytes[direction]).toBeLessThan(LARGE.length / 2);
  });
});

test("a large message keeps its place in its conversation, while another conversation's calls pass it", async () => {
  const seen: unknown[] = [];
  const note = defineTool({ name: "note", run: () => seen.push("call") });
  const { call, link, conversation, listener, client, server } = await startSlowPair({ tools: [note] });
  await client.listen("c2", { tools: TOOLS });
  listener.on("message", (data: any) => seen.push(typeof data === "string" ? data : isLarge(data)));
  void conversation.send(LARGE);
  const noted = call("note");
  void conversation.send("after");
  expect((await server.conversation("c2").dispatch({ id: "call", name: "small" })).ok).toBe(true);
  expect(seen).toEqual([]);
  link.speedUp();
  await noted;
  await until(() => expect(seen).toEqual([true, "call", "after"]));
});

test("a result waits for its own large progress update", async () => {
  const run = (_args: unknown, { progress }: any) => {
    progress(LARGE);
    return "done";
  };
  const { call, link } = await startSlowPair({ tools: [defineTool({ name: "work", run })] });
  const updates: boolean[] = [];
  const outcome = call("work", {}, { onProgress: (update: any) => updates.push(isLarge(update)) });
  await link.carried("up", 20_000);
  await call("small");
  link.speedUp();
  expect([(await outcome).output, updates]).toEqual(["done", [true]]);
});

test("a listener that closes hands in its large result first", async () => {
  const { call, link, listener } = await startSlowPair();
  const outcome = call("download");
  await link.carried("up", 20_000);
  const closed = listener.close();
  await link.carried("up", 100_000);
  link.speedUp();
  await closed;
  expect(isLarge((await outcome).output)).toBe(true);
});

test("what was sent just before a close still arrives, though the window is smaller", async () => {
  const rates = { upBitsPerSecond: 2e7, downBitsPerSecond: 2e7 };
  const text = "Grüße. ".repeat(25_000);
  const sender = await startSlowPair({ rates });
  const up = collect(sender.conversation, "message");
  await sender.listener.send(text);
  await sender.client.close();
  await until(() => expect(up.map(({ data }) => data === text)).toEqual([true]));

  const receiver = await startSlowPair({ rates });
  const down = collect(receiver.listener, "message");
  await receiver.conversation.send(text);
  await receiver.server.close();
  await until(() => expect(down.map((data) => data === text)).toEqual([true]));
});

test("more large values than may be unfinished at once all arrive, in both directions", async () => {
  const limits = { maxMessageBytes: 16_384, maxValueBytes: 400_000 };
  const { call } = await startSlowPair({ server: { limits }, rates: { upBitsPerSecond: 3e7, downBitsPerSecond: 3e7 } });
  const values = Array.from({ length: 20 }, (_, n) => LARGE.slice(n, Math.round(300_000 * 0.8 ** n)));
  const outcomes = await Promise.all(values.map((data) => call("echo", { data })));
  expect(outcomes.map(({ output }, n) => Buffer.from(output).equals(values[n]))).toEqual(values.map(() => true));
});
