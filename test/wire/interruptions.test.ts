import { describe, expect, test } from "vitest";
import { deferred } from "../../base/within.js";
import { startBalancer } from "../cluster/balancer.js";
import { startCluster } from "../cluster/start-cluster.js";
import { collect } from "../support/held-tool.js";
import { CODECS, startServer, until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { CROSSINGS, isLarge, LARGE, SOURCE_TEXT, startLink, startSlowPair, TOOLS } from "./slow-pair.js";

/** Quick enough to carry a good part of `LARGE` between cuts. */
const RATES = { roundTripMs: 20, upBitsPerSecond: 3e7, downBitsPerSecond: 3e7 };

describe.each(CROSSINGS)("a large $what", ({ what, direction, name, args, arrived }) => {
  test.each([
    ["", false],
    [" after a resume", true],
  ])("stops when its call is cancelled%s", async (_, cut) => {
    const { call, link } = await startSlowPair();
    const controller = new AbortController();
    const outcome = call(name, args, { signal: controller.signal });
    await link.carried(direction, 20_000);
    if (cut) link.cut();
    await link.carried(direction, 20_000);
    controller.abort();
    const ran = what === "argument" && !cut ? "no" : "maybe";
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran });
    await call("small");
    link.speedUp();
    // Had the first value gone on, it would have arrived before this one.
    expect(arrived((await call(name, args)).output)).toBe(true);
    expect(link.bytes[direction]).toBeLessThan(LARGE.length * 1.5);
  });

  test.each(CODECS)("goes on from where each cut left it, and lets small calls pass, in %s", async (codec) => {
    const { call, link } = await startSlowPair({ codec, rates: RATES });
    const outcome = call(name, args);
    for (let cuts = 0; cuts < 3; cuts++) {
      await link.carried(direction, 1_000_000);
      link.cut();
    }
    const small = call("small");
    expect([arrived((await outcome).output), (await small).ok]).toEqual([true, true]);
    // JSON has the bytes as base64 twice over, less what deflate wins back.
    expect(link.bytes[direction]).toBeLessThan(LARGE.length * (codec === "json" ? 1.85 : 1.1));
  });

  test.skipIf(!redisServer)("goes on through another node of a cluster after each cut", async () => {
    const { node, agent, host } = await startCluster();
    const [nodes, dispatcher] = [[await node(), await node()], agent()];
    let connections = 0;
    const balancer = await startBalancer(() => nodes[connections++ % 2].port);
    const link = await startLink(Number(new URL(balancer.url).port), RATES);
    await host(link, { tools: TOOLS });
    await dispatcher.sees(true);
    const outcome = dispatcher.call(name, args);
    for (let cuts = 0; cuts < 2; cuts++) {
      await link.carried(direction, 1_500_000);
      link.cut();
    }
    expect([arrived((await outcome).output), connections]).toEqual([true, 3]);
    expect(link.bytes[direction]).toBeLessThan(LARGE.length * 1.1);
  });
});

test("only four of a subject's absent clients keep their uploads, and the others' start again", async () => {
  const { server, port, join } = await startServer({ resumeWindowMs: 60_000, secret: "s".repeat(32) });
  const token = await server.issueToken({ subject: "ada", conversations: "*" });
  const back = deferred<void>();
  const uploads = [];
  for (const id of ["a", "b", "c", "d", "e"]) {
    const link = await startLink(port, RATES);
    let dials = 0;
    const client = await join({ url: link.url, token: () => (dials++ > 0 ? back.promise.then(() => token) : token) });
    await client.listen(id, { tools: TOOLS });
    const outcome = server.conversation(id).dispatch({ id, name: "download" }, { timeoutMs: 120_000 });
    await link.carried("up", 2_000_000);
    link.cut();
    await until(() => expect(server.stats().connections).toBe(0));
    link.speedUp();
    uploads.push({ link, outcome });
  }
  back.resolve();
  for (const { outcome } of uploads) expect(isLarge((await outcome).output)).toBe(true);
  expect(uploads.map(({ link }) => link.bytes.up > LARGE.length * 1.3)).toEqual([true, false, false, false, false]);
});

test("a result that was stopped still raises lateReply, which says that the tool ran", async () => {
  const { call, link, conversation, client } = await startSlowPair();
  const late = collect(conversation, "lateReply");
  void call("download");
  await link.carried("up", 20_000);
  await conversation.cancel();
  await until(() => expect(late).toMatchObject([{ outcome: { error: { code: "cancelled", ran: "yes" } } }]));
  expect(client.stats().openCalls).toBe(0);
});

test.skipIf(!redisServer)("in a cluster, a small call passes a large result, and a cancellation stops it", async () => {
  const { node, agent, host } = await startCluster();
  const [link, dispatcher] = [await startLink((await node()).port), agent()];
  await host(link, { tools: TOOLS });
  await dispatcher.sees(true);
  const late = collect(dispatcher.conversation, "lateReply");
  void dispatcher.call("download");
  await link.carried("up", 20_000);
  expect((await dispatcher.call("small")).output).toBe("ok");
  await dispatcher.conversation.cancel();
  await until(() => expect(late).toMatchObject([{ outcome: { error: { code: "cancelled", ran: "yes" } } }]));
  expect(link.bytes.up).toBeLessThan(LARGE.length / 2);
});

test("large messages cross cuts in both directions at once, and arrive once and in order", async () => {
  const { link, conversation, listener } = await startSlowPair({ rates: RATES });
  const [up, down] = [collect(conversation, "message"), collect(listener, "message")];
  for (const sender of [conversation, listener])
    for (const data of [SOURCE_TEXT, LARGE, "last"]) void sender.send(data);
  // The first cuts fall inside deflated blocks.
  for (const bytes of [30_000, 60_000, 1_500_000, 1_500_000]) {
    await link.carried("up", bytes);
    link.cut();
  }
  await until(() => expect([up.length, down.length]).toEqual([3, 3]));
  for (const [text, large, last] of [up.map(({ data }) => data), down])
    expect([text === SOURCE_TEXT, isLarge(large), last]).toEqual([true, true, "last"]);
  expect(Math.max(link.bytes.up, link.bytes.down)).toBeLessThan(LARGE.length * 1.25);
});
