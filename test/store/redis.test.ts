import { inspect } from "node:util";
import { redisStore } from "toolferry/redis";
import { describe, expect, test } from "vitest";
import { redisServer, startRedis } from "../support/redis.js";
import { runScript } from "../support/run-example.js";
import { startProxy } from "../support/tcp-proxy.js";
import { transpiled } from "../support/transpiled.js";
import { at, openRedis } from "./stores.js";

const inService = (store) => expect.poll(() => store.set(at("probe"), 1).then(() => "up", String)).toBe("up");

test("a bad option is refused, without quoting the URL", () => {
  const urls = ["http://:hunter2@127.0.0.1", "redis://:hunter2@127.0.0.1:x", "redis://:hunter2%@127.0.0.1", undefined];
  for (const url of urls) {
    expect(() => redisStore({ url })).toThrow("url must be redis://");
    expect(() => redisStore({ url })).not.toThrow("hunter2");
  }
  expect(() => redisStore({ url: "", prefix: "{a}" })).toThrow("prefix must be");
  expect(() => redisStore({ url: "", timeoutMs: 0 })).toThrow("timeoutMs must be");
});

describe.skipIf(!redisServer)("redisStore", () => {
  test("keys and records have format 1, and all expire", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url, { prefix: "app" });
    await store.set(at("k"), "v");
    await store.swap(at("k\n", "open", "{c}"), { from: undefined, to: "n1", value: "w" });
    store.bus.send("n2", 1);
    await store.close();
    const keys = (await redis.command("keys", "*")).sort();
    expect(keys).toEqual([
      "app:v1:bus:{n2}",
      "app:v1:bus:{n2}:bytes",
      expect.stringMatching(/^app:v1:receipts:\{.+\}$/),
      "app:v1:{%007bc%007d}:open",
      "app:v1:{c1}:calls:k",
    ]);
    for (const key of keys) expect(await redis.command("pttl", key)).toBeGreaterThan(0);
    expect(await redis.command("hget", keys[3], "=k%000a")).toMatch(/^\d{13}=n1\n.w$/);
    expect(await redis.command("get", keys[4])).toMatch(/^\d{13}\n.v$/);
  });

  test("of the stores that race for a record one wins, and other prefixes and databases see nothing", async () => {
    const { url } = await startRedis();
    const race = [0, 1, 2].map((i) => openRedis(url).swap(at("k", "open"), { from: undefined, to: `${i}`, value: i }));
    expect((await Promise.all(race)).filter((result) => result === true)).toHaveLength(1);
    expect(await openRedis(url, { prefix: "tool" }).list("open")).toEqual([]);
    expect(await openRedis(`${url}/1`).list("open")).toEqual([]);
  });

  test("a whole table is listed among many other keys", async () => {
    const store = openRedis((await startRedis()).url);
    const write = (_, i) => store.set(at("k", i % 10 ? "calls" : "open", `c${i}`), i);
    await Promise.all(Array.from({ length: 6000 }, write));
    const values = (await store.list("open")).map((entry) => entry.value).sort((a, b) => a - b);
    expect(values).toEqual(Array.from({ length: 600 }, (_, i) => i * 10));
  });

  test("neither expired fields nor receipts pile up", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url);
    await store.set(at("kept", "open"), 1);
    for (let i = 0; i < 200; i++) await store.set(at(`${i}`, "open"), 1, 0);
    expect(await redis.command("hlen", "toolferry:v1:{c1}:open")).toBeLessThanOrEqual(17);
    expect(await redis.command("hlen", ...(await redis.command("keys", "*receipts*")))).toBe(3);
  });

  test.each(["toServer", "toClient"])("each operation runs once, in order, across cuts %s", async (direction) => {
    const redis = await startRedis();
    const step = direction === "toServer" ? 5003 : 701;
    let connections = 0;
    const proxy = await startProxy(redis.port, () =>
      ++connections > 8 ? {} : { cut: { after: connections * step, direction, told: "both" } },
    );
    const store = openRedis(proxy.url.replace("ws:", "redis:"));
    const numbers = Array.from({ length: 2000 }, (_, i) => i + 1);
    const results = await Promise.all(numbers.flatMap(() => [store.increment(at("n"), 1), store.get(at("n"))]));
    expect(results).toEqual(numbers.flatMap((n) => [n, n]));
    expect(proxy.cuts).toHaveLength(8);
  });

  test("lost scripts and data fail no operation", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url);
    await store.increment(at("n"), 1);
    await redis.command("script", "flush");
    expect(await store.increment(at("n"), 1)).toBe(2);
    await redis.stop();
    const waiting = store.increment(at("n"), 5);
    await redis.restart();
    expect(await waiting).toBe(5);
  });

  test("while Redis is down operations reject, later at once, and none of them ever runs", async () => {
    const redis = await startRedis({ persist: true, args: ["--appendfsync", "always"] });
    const store = openRedis(redis.url, { timeoutMs: 300 });
    await inService(store);
    await redis.stop();
    await expect(store.set(at("k"), 1)).rejects.toThrow(/unavailable \(timeoutMs = 300\): connect ECONNREFUSED/);
    const soon = () => Promise.race([store.get(at("k")).catch(() => "rejected"), new Promise(setImmediate)]);
    await expect.poll(soon).toBe("rejected");
    await expect(store.set(at("k"), 2)).rejects.toThrow("unavailable");
    await redis.restart();
    const check = openRedis(redis.url);
    expect(await check.get(at("probe"))).toBe(1);
    await inService(store);
    expect(await check.get(at("k"))).toBeUndefined();
  });

  test("what a frozen Redis was sent is rejected, and does not run when it thaws", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url, { timeoutMs: 300 });
    await inService(store);
    redis.freeze();
    await expect(store.set(at("k"), 1)).rejects.toThrow("it did not answer");
    // The deadline is known to Redis only to within a round trip.
    await expect(openRedis(redis.url, { timeoutMs: 300 }).get(at("k"))).rejects.toThrow("unavailable");
    redis.thaw();
    await inService(store);
    expect(await openRedis(redis.url).get(at("k"))).toBeUndefined();
  });

  test("a half-open connection is replaced", async () => {
    const proxy = await startProxy((await startRedis()).port);
    const store = openRedis(proxy.url.replace("ws:", "redis:"), { timeoutMs: 300 });
    await inService(store);
    proxy.cut("neither");
    await expect(store.get(at("k"))).rejects.toThrow("it did not answer");
    await inService(store);
  });

  test("a full Redis refuses writes, and still reads and deletes", async () => {
    const redis = await startRedis();
    const store = openRedis(redis.url);
    await store.set(at("k"), 1);
    await redis.command("config", "set", "maxmemory", 1);
    const calls = [store.get(at("k")), store.delete(at("k")), store.set(at("k"), 2).catch(String), store.get(at("k"))];
    expect(await Promise.all(calls)).toEqual([1, undefined, expect.stringContaining("OOM"), undefined]);
    await redis.command("config", "set", "maxmemory", 0);
    expect(await store.increment(at("k"), 3)).toBe(3);
  });

  test("a Redis that has become a replica is not used until it is a primary again", async () => {
    const [redis, primary] = await Promise.all([startRedis(), startRedis()]);
    const store = openRedis(redis.url, { timeoutMs: 300 });
    await inService(store);
    await redis.command("replicaof", "127.0.0.1", primary.port);
    await expect.poll(() => store.get(at("probe")).catch(String)).toContain("READONLY");
    await redis.command("replicaof", "no", "one");
    await inService(store);
  });

  test("errors name a wrong password or database, and never show the password", async () => {
    const redis = await startRedis({ password: "p@ss/word" });
    await inService(openRedis(redis.url));
    const failureOf = (url) => {
      const store = openRedis(url, { timeoutMs: 100 });
      return () => store.get(at("k")).catch((error) => inspect(error, { depth: null, showHidden: true }));
    };
    const wrongPassword = failureOf(`redis://:hunter2@127.0.0.1:${redis.port}`);
    await expect.poll(wrongPassword).toContain("WRONGPASS");
    expect(await wrongPassword()).not.toContain("hunter2");
    await expect.poll(failureOf(`${redis.url}/99`)).toContain("DB index is out of range");
  });

  test.each(["up", "frozen", "down"])("closing leaves no timer or socket when Redis is %s", async (state) => {
    const redis = await startRedis();
    if (state === "frozen") redis.freeze();
    if (state === "down") await redis.stop();
    expect(await runScript(transpiled("test/store/redis-process.ts"), [redis.url])).toEqual({ stdout: "", stderr: "" });
  });
});
