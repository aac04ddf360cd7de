import { randomBytes, randomUUID } from "node:crypto";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { memoryStore } from "../../server/store/memory.js";
import { launchRedis, redisServer } from "../support/redis.js";
import { at, openRedis, openSqlite } from "./stores.js";

let redis: Awaited<ReturnType<typeof launchRedis>>;
beforeAll(async () => {
  if (redisServer) redis = await launchRedis();
});
afterAll(() => redis?.close());

const stores = {
  memory: (options?) => memoryStore(options),
  sqlite: (options?) => openSqlite(undefined, options),
  redis: (options?) => openRedis(redis.url, { prefix: randomUUID(), ...options }),
};
const TEXTS = ["", "a", "A", "a:", ":a", "{a}", "}:open", "*", "=", "1", "1.0", "a\n", "a\0b", "a\0c", "%", "%0025"];
TEXTS.push("\ud800", "\ud801", "\udc00\ud800", "\ufffd", "\ufeffa", "😀", "__proto__", "'; --");
const sorted = (entries) => entries.toSorted((a, b) => (`${a.scope}/${a.key}` < `${b.scope}/${b.key}` ? -1 : 1));

for (const [name, open] of Object.entries(stores)) {
  describe.skipIf(name === "redis" && !redisServer)(name, () => {
    test("says whether it is durable and shared", () => {
      const { durable, bus } = open();
      expect([durable, bus !== undefined]).toEqual([name !== "memory", name === "redis"]);
    });

    test("refuses a misspelt or out-of-range option", () => {
      expect(() => open({ ttlms: 1 })).toThrow('Did you mean "ttlMs"?');
      expect(() => open({ ttlMs: 0 })).toThrow("ttlMs must be a number of at least 1");
    });

    describe.each(["calls", "open"])("in the table %s", (table) => {
      const record = at("k", table);

      test("operations take effect in the order of the calls", async () => {
        const store = open();
        const round = (i) => [store.set(record, i), store.get(record), store.delete(record), store.get(record)];
        const numbers = Array.from({ length: 200 }, (_, i) => i);
        const results = await Promise.all(numbers.flatMap(round));
        expect(results).toEqual(numbers.flatMap((i) => [undefined, i, undefined, undefined]));
      });

      test("a swap writes only for the expected holder or the same one", async () => {
        const store = open();
        const swap = (from, to, value) => store.swap(record, { from, to, value });
        expect(await swap("a", "a", 0)).toBeUndefined();
        expect(await swap(undefined, "a", 1)).toBe(true);
        expect(await swap(undefined, "a", 2)).toBe(true);
        expect(await swap(undefined, "b", 3)).toStrictEqual({ scope: "c1", key: "k", value: 2, holder: "a" });
        expect(await swap("c", "b", 4)).toMatchObject({ value: 2 });
        expect(await swap("a", "b", 5)).toBe(true);
        expect(await swap("a", "b", 6)).toBe(true);
        await store.set(record, 7);
        expect(await swap(undefined, "b", 8)).toStrictEqual({ scope: "c1", key: "k", value: 7, holder: undefined });
      });

      test("a delete that names a holder spares another's record", async () => {
        const store = open();
        await store.swap(record, { from: undefined, to: "a", value: 1 });
        await Promise.all([store.delete(record, "b"), store.delete(record, "")]);
        expect(await store.get(record)).toBe(1);
        await store.delete(record, "a");
        expect(await store.get(record)).toBeUndefined();
      });

      test("a record expires by its own time or the store's, and is then free", async () => {
        const store = open({ ttlMs: 20.5 });
        await store.set(at("long", table), 1, 600_000);
        await store.swap(record, { from: undefined, to: "a", value: 1 });
        await expect.poll(() => store.get(record)).toBeUndefined();
        if (table === "open") expect(await store.list(table)).toMatchObject([{ key: "long" }]);
        expect(await store.get(at("long", table))).toBe(1);
        expect(await store.swap(record, { from: "a", to: "b", value: 2 })).toBeUndefined();
        expect(await store.swap(record, { from: undefined, to: "b", value: 2 })).toBe(true);
      });

      test("any text is a scope, a key or a holder of its own", async () => {
        const store = open();
        const entries = TEXTS.flatMap((scope) =>
          TEXTS.map((key) => ({ scope, key, holder: key, value: [scope, key] })),
        );
        const swapAll = (to?) =>
          Promise.all(entries.map((e) => store.swap({ table, ...e }, { from: undefined, to: to ?? e.key, ...e })));
        expect(await swapAll()).toEqual(entries.map(() => true));
        expect(await swapAll("other")).toEqual(entries);
        expect(sorted(await store.list("open"))).toEqual(table === "open" ? sorted(entries) : []);
      });
    });

    test("values come back exactly, as they were at the call", async () => {
      const store = open();
      const odd = JSON.parse('{"__proto__":{"$bytes":"AA=="},"1023":[],"\\ud800":{}}');
      const values = [null, false, 0, -1.5, 2 ** 53, 1e300, new Uint8Array(), [Uint8Array.of(0, 10, 255)], odd, TEXTS];
      await Promise.all(values.map((value, i) => store.set(at(`${i}`), value)));
      expect(await Promise.all(values.map((_, i) => store.get(at(`${i}`))))).toStrictEqual(values);

      const value = { kept: [1], absent: undefined };
      const written = store.set(at("k"), value);
      value.kept.push(2);
      await written;
      (await store.get(at("k"))).kept.push(3);
      expect(await store.get(at("k"))).toStrictEqual({ kept: [1] });
    });

    test("a large value comes back whole", async () => {
      const store = open();
      const value = { bytes: randomBytes(8 << 20), text: "é".repeat(1 << 20) };
      await store.set(at("k"), value);
      const { bytes, text } = await store.get(at("k"));
      expect([value.bytes.equals(bytes), text === value.text]).toEqual([true, true]);
    });

    test("a counter starts at 0, is exact, and has its time renewed", async () => {
      const store = open();
      const counter = at("k", "counters");
      const sums = await Promise.all([0.1, 0.2, -1, 2 ** 40].map((by) => store.increment(counter, by)));
      expect(sums).toEqual([0.1, 0.1 + 0.2, 0.1 + 0.2 - 1, 0.1 + 0.2 - 1 + 2 ** 40]);
      expect(await store.get(counter)).toBe(sums[3]);
      await store.set(counter, 2 ** 50);
      expect(await store.increment(counter, 1, 10)).toBe(2 ** 50 + 1);
      await expect.poll(() => store.get(counter)).toBeUndefined();
      expect(await store.increment(counter, -3)).toBe(-3);
    });

    test("an increment of what is no number fails alone", async () => {
      const store = open();
      const calls = [store.set(at("a"), "text"), store.increment(at("a"), 1), store.increment(at("b"), Number.NaN)];
      const results = await Promise.allSettled(calls);
      expect(results.map((result) => result.status)).toEqual(["fulfilled", "rejected", "rejected"]);
      expect([await store.get(at("a")), await store.get(at("b"))]).toEqual(["text", undefined]);
    });

    if (name === "memory") return;

    test("closing finishes the writes under way, and refuses more", async () => {
      const store = open();
      const written = store.swap(at("k"), { from: undefined, to: "a", value: 1 });
      await Promise.all([store.close(), store.close()]);
      expect(await written).toBe(true);
      await expect(store.get(at("k"))).rejects.toThrow("The store is closed.");
      await expect(store.set(at("k"), 1)).rejects.toThrow("The store is closed.");
    });

    test("any run of operations gives what the memory store gives", async () => {
      const [store, model] = [open(), memoryStore()];
      const text = fc.constantFrom("", "a", "\ud800");
      const holder = fc.option(text, { nil: undefined });
      const ttlMs = fc.constantFrom(undefined, undefined, 0, Infinity);
      const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.uint8Array());
      const key = fc.record({ table: fc.constantFrom("calls", "open", "nodes"), scope: text, key: text });
      const call = (method, ...args) => fc.tuple(fc.constant(method), ...args);
      const operation = fc.oneof(
        call("get", key),
        call("set", key, value, ttlMs),
        call("swap", key, fc.record({ from: holder, to: text, value, ttlMs })),
        call("delete", key, holder),
        call("increment", fc.constant(at("n", "counters")), fc.integer(), ttlMs),
        call("list", fc.constantFrom("open", "nodes"), text),
      );
      const runOn = (target, operations) =>
        Promise.all(operations.map(([verb, ...args]) => target[verb](...args).then(verb === "list" ? sorted : null)));
      const property = fc.asyncProperty(fc.array(operation, { maxLength: 100, size: "max" }), async (operations) => {
        expect(await runOn(store, operations)).toEqual(await runOn(model, operations));
      });
      await fc.assert(property, { seed: 7, numRuns: 60, endOnFailure: true });
    });
  });
}
