import { randomBytes } from "node:crypto";
import { defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { describe, expect, test } from "vitest";
import { FairQueue } from "../../server/transport/fair-queue.js";
import { CODECS, startServer, until } from "../support/pair.js";
import { RawClient, rawTool } from "../support/raw-client.js";

/** A token is its subject's name. */
const authenticate = ({ token }) => ({ subject: token, conversations: "*" });
const echo = defineTool({ name: "echo", description: "", input: { type: "object" }, run: (args) => args });
const numbers = (count) => Array.from({ length: count }, (_, i) => i);
const message = (data, conversationId = "loud") => ({ type: "Message", conversationId, data });

async function start(options = {}) {
  const started = await startServer({ authenticate, ...options });
  const heard: unknown[] = [];
  started.server.on("message", ({ data }) => heard.push(data));
  const raw = async (token, hello = {}) => started.own(await RawClient.greet(started.url, { token, ...hello }));
  const sender = async (token, conversationId = "loud") => {
    const client = await raw(token);
    await client.listen(conversationId);
    return client;
  };
  return { ...started, heard, raw, sender };
}

describe("connections are served in turn", () => {
  test.each([
    ["one connection", 1, authenticate],
    ["many connections", 20, authenticate],
    ["many connections of the same subject", 20, undefined],
  ])("a quiet call overtakes a flood from %s, which loses nothing", async (_, connections, authenticate) => {
    const { server, heard, sender, join, call } = await start({ authenticate });
    await (await join({ token: "quiet" })).listen("c1", { tools: [echo] });
    const senders = await Promise.all(numbers(connections).map(() => sender("loud")));
    const each = 2000 / connections;
    let overtaking: Promise<number> | undefined;
    server.on("message", () => {
      overtaking ??= call("echo").then((outcome) => (outcome.ok ? heard.length : Number.NaN));
      // A slow handler makes the flood last for hundreds of slices, however fast the machine is.
      for (const end = performance.now() + 0.2; performance.now() < end; );
    });
    for (const [from, client] of senders.entries()) client.send(...numbers(each).map((n) => message([from, n])));

    await until(() => expect(heard).toHaveLength(2000));
    expect(await overtaking).toBeLessThan(1000);
    for (const from of numbers(connections)) {
      expect(heard.flatMap(([sent, n]: any) => (sent === from ? n : []))).toEqual(numbers(each));
    }
  });

  test("a long list of tools takes effect in order with the frames around it", async () => {
    const { server, raw } = await start();
    const client = await raw("a");
    const listen = (count) => ({
      type: "Listen",
      conversationId: "c1",
      tools: numbers(count).map((n) => rawTool(`t${n}`)),
    });
    const long = listen(500);
    long.tools.push(rawTool("t1"), rawTool("not a name"));
    client.send(listen(1000), listen(1), long);
    const answers = await client.sync();
    expect(answers.map(({ refused }) => refused.map(({ name }) => name))).toEqual([[], [], ["t1", "not a name"]]);
    expect(await server.conversation("c1").tools()).toHaveLength(500);
  });

  test("the queue serves whoever has had least, and gives no credit for being idle", () => {
    const queue = new FairQueue<any>();
    const [heavy, light, late] = ["heavy", "light", "late"].map((name) => ({ name, usedMs: 0, queued: false }));
    const serve = (steps) =>
      numbers(steps).map(() => {
        const share = queue.take();
        queue.charge(share, share === heavy ? 3 : 1);
        queue.add(share);
        return share.name[0] + share.name[1];
      });
    for (const share of [heavy, light]) queue.add(share);
    expect(serve(400).filter((name) => name === "he")).toHaveLength(100);
    queue.add(late);
    const after = serve(70);
    expect(after[0]).toBe("la");
    expect(after.filter((name) => name === "la").length).toBeLessThanOrEqual(31);
  });
});

describe("quotas", () => {
  test.each([
    ["maxFramesPerSecond", 200, "", 300],
    ["maxBytesPerSecond", 200_000, "x".repeat(1000), 300],
  ])("%s slows all of a subject's connections together, and loses nothing", async (name, rate, padding, count) => {
    const { heard, sender } = await start({ quotas: { [name]: rate } });
    const senders = [await sender("loud"), await sender("loud")];
    const startedAt = performance.now();
    for (const n of numbers(count)) senders[n % 2].send(message([n, padding]));
    await until(() => expect(heard).toHaveLength(count));
    // A second's worth passes at once, and the other half second's must wait. A busy machine only adds to that.
    expect(performance.now() - startedAt).toBeGreaterThan(450);
    expect(heard.flatMap(([n]: any) => (n % 2 ? [] : n))).toEqual(numbers(count / 2).map((n) => 2 * n));
  });

  test.each(CODECS)("one subject's debt delays no other subject, and outlives its connection (%s)", async (codec) => {
    const { server, heard, sender, raw, join, call } = await start({ quotas: { maxBytesPerSecond: 1024 } });
    const first = await sender("loud");
    first.send(message("x".repeat(500_000)));
    await until(() => expect(heard).toHaveLength(1));
    await first.close();
    await until(() => expect(server.stats().connections).toBe(0));

    const second = await raw("loud");
    second.send({ type: "Listen", conversationId: "loud" });
    await (await join({ token: "quiet", codec })).listen("c1", { tools: [echo] });
    expect((await call("echo")).ok).toBe(true);
    expect(second.inbox).toEqual([]);
    await server.revoke({ subject: "loud" });
  });

  test("the frames of one message are slowed too, and a close waits behind them", async () => {
    const { server, heard, sender } = await start({ quotas: { maxFramesPerSecond: 200 } });
    const client = await sender("loud");
    const left = new Promise((resolve) => server.on("listenerLeft", () => resolve(heard.length)));
    const startedAt = performance.now();
    client.send(...numbers(300).map((n) => message(n)));
    client.socket.close();
    expect(await left).toBe(300);
    expect(performance.now() - startedAt).toBeGreaterThan(450);
  });

  test("a socket that is paused for many heartbeats is not taken for dead by either end", async () => {
    const { heard, join } = await start({ quotas: { maxBytesPerSecond: 400_000 }, heartbeatMs: 150 });
    const client = await join({ token: "loud" });
    const states: unknown[] = [];
    client.on("state", (state) => states.push(state));
    const listener = await client.listen("loud");
    // The first message leaves a debt of ten heartbeats. The second is enough to pause the socket meanwhile.
    for (const length of [1_000_000, 300_000, 1]) await listener.send(randomBytes(length));
    await until(() => expect(heard).toHaveLength(3));
    expect(states).toEqual([]);
  });

  test("WebSocket pings count as frames", async () => {
    const { raw } = await start({ quotas: { maxFramesPerSecond: 100 } });
    const { socket } = await raw("loud");
    const startedAt = performance.now();
    for (const n of numbers(150)) socket.ping(String(n));
    await new Promise((resolve) => socket.on("pong", (data) => String(data) === "149" && resolve(data)));
    expect(performance.now() - startedAt).toBeGreaterThan(450);
  });

  test("maxConnections refuses one more of that subject only, until one leaves", async () => {
    const quotas = (subject) => (subject === "free" ? { maxConnections: 2 } : undefined);
    const { server, url, raw } = await start({ quotas });
    const [first] = [await raw("free"), await raw("free")];
    const third = await RawClient.open(url);
    third.send({ type: "Hello", token: "free" });
    expect(await third.closed).toEqual({ code: 4429, reason: expect.stringContaining("quotas.maxConnections = 2") });
    await Promise.all(numbers(3).map(() => raw("paid")));
    await first.close();
    await until(() => expect(server.stats().connections).toBe(4));
    await raw("free");
  });

  test("a client at maxConnections can resume or replace its half-open socket, but only with its secret", async () => {
    const { url, raw } = await start({ quotas: { maxConnections: 1 }, resumeWindowMs: 60_000 });
    const features = ["resume"];
    const { clientId, resume } = (await raw("a", { features })).welcome;
    const guess = await RawClient.open(url);
    guess.send({ type: "Hello", token: "a", features, resume: { clientId, secret: "wrong" } });
    expect((await guess.closed).code).toBe(4429);
    const resumed = await raw("a", { features, resume: { clientId, secret: resume.secret } });
    expect(resumed.welcome.resume.resumed).toBe(true);
    await raw("a", { features, replaces: clientId });
    expect((await resumed.closed).code).toBe(4409);
  });

  test("a function that gives no quotas object admits nobody", async () => {
    const { url } = await start({ quotas: async () => ({ maxConnections: 1 }) });
    const client = await RawClient.open(url);
    client.send({ type: "Hello", token: "a" });
    expect((await client.closed).code).toBe(1011);
  });

  test.each([
    [{ maxConnection: 1 }, 'Did you mean "maxConnections"?'],
    [{ maxConnections: 0 }, "quotas.maxConnections"],
    [{ maxBytesPerSecond: "1 MB" }, "quotas.maxBytesPerSecond"],
    [{ maxFramesPerSecond: 0 }, "quotas.maxFramesPerSecond"],
    [5, "quotas takes an object"],
  ])("%j is refused", (quotas: any, words) => {
    expect(() => createToolServer({ quotas })).toThrow(words);
  });
});
