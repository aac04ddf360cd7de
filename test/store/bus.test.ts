import { describe, expect, test } from "vitest";
import { redisServer, startRedis } from "../support/redis.js";
import { startProxy } from "../support/tcp-proxy.js";
import { openRedis } from "./stores.js";

const STREAM = "toolferry:v1:bus:{b}";

function inboxOf(store, node = "b") {
  const inbox = [];
  store.bus.listen(node, (message) => inbox.push(message));
  return inbox;
}

describe.skipIf(!redisServer)("the bus", () => {
  test("one turn's messages wait in one entry, arrive as they were sent, and are then deleted", async () => {
    const redis = await startRedis();
    const sender = openRedis(redis.url);
    const messages = [null, "\ud800", { bytes: Uint8Array.of(1) }, [1]];
    for (const message of messages) expect(sender.bus.send("b", message)).toBe(true);
    messages[3].push(2);
    sender.bus.send("other", "not for b");
    await sender.close();
    expect(sender.bus.send("b", "too late")).toBe(false);
    expect(await redis.command("xlen", STREAM)).toBe(1);

    const inbox = inboxOf(openRedis(redis.url));
    await expect.poll(() => inbox).toStrictEqual([...messages.slice(0, 3), [1]]);
    await expect.poll(() => redis.command("xlen", STREAM)).toBe(0);
    expect(await redis.command("get", `${STREAM}:bytes`)).toBe("0");
  });

  test.each(["toServer", "toClient"])("messages arrive once and in order across cuts %s", async (direction) => {
    const redis = await startRedis();
    const through = async (step: number) => {
      let connections = 0;
      const proxy = await startProxy(redis.port, () =>
        ++connections > 8 ? {} : { cut: { after: connections * step, direction, told: "both" } },
      );
      return { store: openRedis(proxy.url.replace("ws:", "redis:")), cuts: proxy.cuts };
    };
    const [a, b] = [await through(direction === "toServer" ? 211 : 3), await through(101)];
    const direct = openRedis(redis.url);
    const inbox = inboxOf(b.store);
    const sent: number[] = [];
    const sendMore = () => {
      sent.push(sent.length + 1);
      a.store.bus.send("b", sent.length);
      direct.bus.send("b", -sent.length);
      return Math.min(a.cuts.length, b.cuts.length);
    };
    await expect.poll(sendMore).toBeGreaterThanOrEqual(7);
    sendMore();
    await expect.poll(() => inbox.includes(sent.length) && inbox.includes(-sent.length)).toBe(true);
    expect(inbox.filter((n) => n > 0)).toEqual(sent);
    expect(inbox.filter((n) => n < 0)).toEqual(sent.map((n) => -n));
  });

  test("both ends replace a half-open connection, and outlast a restart that loses everything", async () => {
    const redis = await startRedis();
    const proxy = await startProxy(redis.port);
    const store = openRedis(proxy.url.replace("ws:", "redis:"), { timeoutMs: 200 });
    const inbox = inboxOf(store);
    store.bus.send("b", 1);
    await expect.poll(() => inbox).toEqual([1]);
    proxy.cut("neither");
    store.bus.send("b", 2);
    await expect.poll(() => inbox).toEqual([1, 2]);
    await redis.stop();
    store.bus.send("b", 3);
    await expect(store.list("nodes")).rejects.toThrow("unavailable");
    await redis.restart();
    await expect.poll(() => inbox).toEqual([1, 2, 3]);
  });

  test("a handler that fails, or an entry that is damaged, costs no other message", async () => {
    const redis = await startRedis();
    await redis.command("xadd", STREAM, "*", "from", "x", "number", 1, "messages", Buffer.of(0xc1));
    await redis.command("xadd", STREAM, "*", "other", "fields");
    const { bus } = openRedis(redis.url);
    const inbox = [];
    bus.listen("b", (message) => {
      inbox.push(message);
      if (message === 1) throw new Error("thrown");
      return Promise.reject(new Error("rejected"));
    });
    for (const message of [1, 2, 3]) bus.send("b", message);
    await expect.poll(() => inbox).toEqual([1, 2, 3]);
    expect(() => bus.listen("c", () => {})).toThrow("its own redisStore()");
  });

  test("senders do not keep a dead node's stream alive", async () => {
    const redis = await startRedis();
    const { bus } = openRedis(redis.url);
    bus.send("b", 1);
    await expect.poll(() => redis.command("pexpire", STREAM, 100_000)).toBe(1);
    bus.send("b", 2);
    await expect.poll(() => redis.command("xlen", STREAM)).toBe(2);
    expect(await redis.command("pttl", STREAM)).toBeLessThanOrEqual(100_000);
  });

  test("a node that does not read fills its stream, then its queue, holds up no other, and loses nothing", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url);
    const inbox = inboxOf(store, "a");
    const filler = new Uint8Array(8 << 20);
    const sent: number[] = [];
    const fill = () => {
      while (store.bus.send("b", [sent.length, filler])) sent.push(sent.length);
      return sent.length;
    };
    expect(fill()).toBe(15);
    await expect.poll(fill).toBe(31);
    store.bus.send("a", "through");
    await expect.poll(() => inbox).toEqual(["through"]);
    expect([fill(), await redis.command("xlen", STREAM)]).toEqual([31, 16]);

    const received = [];
    openRedis(redis.url).bus.listen("b", ([number]) => received.push(number));
    await expect.poll(() => received).toEqual(sent);
  });
});
