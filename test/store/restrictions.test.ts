import { memoryStore } from "toolferry/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { TurnMemory } from "../../server/store/turn-memory.js";
import { FOR_CONVERSATION, person, probe, startDevices } from "../support/approvals.js";
import { redisServer, startRedis } from "../support/redis.js";
import { at, openRedis, openSqlite } from "./stores.js";

const DAY = 24 * 3_600_000;
function skipDays(days: number) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + days * DAY });
  onTestFinished(() => void vi.useRealTimers());
}

describe.each([
  ["memory", (options) => memoryStore(options)],
  ["SQLite", (options) => openSqlite(undefined, options)],
])("with a ttlMs of 90 days in %s", (_, open) => {
  test("a revoked grant stays revoked, and taint stays raised", async () => {
    const someone = person(FOR_CONVERSATION, { decision: "deny" });
    const policy = { trust: "ask", taint: true };
    const { conversation, device, call } = await startDevices({
      store: open({ ttlMs: 90 * DAY }),
      policy,
      approve: someone.approve,
    });
    await device("laptop", { tools: [probe("edit", { sensitivity: "private" }).tool] });
    expect([(await call("edit")).ok, (await call("edit")).ok, someone.asked.length]).toEqual([true, true, 1]);
    await conversation.revokeGrants();
    skipDays(31);
    expect(await call("edit")).toMatchObject({ error: { code: "denied" } });
    expect(await conversation.taint()).toBe("private");
  });
});

test("a full memory store refuses a new restriction, and keeps those that it has", async () => {
  const store: any = memoryStore();
  const big = "x".repeat(64 * 1024 * 1024 - 1000);
  await store.set(at("private", "conversations"), true);
  for (let i = 0; i < 4; i++) await store.set(at("filler", "conversations", `other${i}`), big);
  await expect(store.set(at("filler", "conversations", "one more"), big)).rejects.toThrow("is full");
  expect(await store.get(at("private", "conversations"))).toBe(true);
  await store.delete(at("filler", "conversations", "other0"));
  await store.set(at("filler", "conversations", "one more"), big);
});

test("one tenant's large results cost only its own, and no call runs twice", async () => {
  const { server, join, token } = await startDevices({ store: memoryStore({ maxResultBytes: 1_000_000 }) });
  const runs = { quiet: 0, loud: 0 };
  for (const subject of ["quiet", "loud"]) {
    const run = () => (++runs[subject] && subject === "loud" ? "x".repeat(100_000) : { rows: [1] });
    await (await join({ token: await token(subject) })).listen(subject, { tools: [probe("work", { run }).tool] });
  }
  const turn = (subject: string, turnId: string) =>
    server.conversation(subject).dispatch({ id: "1", name: "work" }, { turnId });
  const first = await turn("quiet", "t");
  for (let i = 0; i < 30; i++) await turn("loud", `t${i}`);

  expect(await turn("quiet", "t")).toEqual({ ...first, durationMs: expect.any(Number) });
  expect((await turn("loud", "t0")).error).toMatchObject({ code: "unavailable", ran: "yes", retryable: false });
  expect((await turn("loud", "t29")).ok).toBe(true);
  expect(runs).toEqual({ quiet: 1, loud: 30 });
});

test("beyond the number of calls, the busiest subject loses its oldest", () => {
  const turns = new TurnMemory(DAY, 1e9, 100);
  const outcome: any = { ok: true, text: "a", output: "a", content: [{ type: "text", text: "a" }], durationMs: 1 };
  turns.add("quiet", "0", "quiet", 1, outcome);
  for (let i = 0; i < 500; i++) turns.add("loud", `${i}`, "loud", 1, outcome);
  const known = (id: string, key: string) => turns.get(id, key, { id: "1", name: "a" }) !== undefined;
  expect([known("quiet", "0"), known("loud", "0"), known("loud", "499")]).toEqual([true, false, true]);
});

for (const kind of ["memory", "SQLite", "Redis"]) {
  test.skipIf(kind === "Redis" && !redisServer)(
    `forget() drops all that ${kind} holds of one conversation`,
    async () => {
      const redis = kind === "Redis" ? await startRedis() : undefined;
      const store = redis ? openRedis(redis.url) : kind === "SQLite" ? openSqlite() : memoryStore();
      const guards = { budget: { perTurn: 5, perConversation: 50 } };
      const approve = () => FOR_CONVERSATION;
      const { server, join, token } = await startDevices({
        store,
        guards,
        approve,
        policy: { trust: "ask", taint: true },
      });
      const { tool, runs } = probe("edit", { sensitivity: "private" });
      const client = await join({ token: await token("ada") });
      const ids = ["a*}", "a*}b"];
      const listeners = await Promise.all(ids.map((id) => client.listen(id, { name: "laptop", tools: [tool] })));
      const turn = (id: string) =>
        server.conversation(id).dispatch({ id: "1", name: "edit", args: { id } }, { turnId: "t" });
      for (const id of ids) expect((await turn(id)).ok).toBe(true);

      await server.conversation(ids[0]).forget();
      if (redis) {
        const keys: any = await redis.command("KEYS", "*{a\\*%007d}*");
        expect(keys).toEqual(["toolferry:v1:{a*%007d}:presence"]);
      }
      for (const id of ids) await turn(id);
      expect(runs.map(({ id }) => id)).toEqual([...ids, ids[0]]);
      await Promise.all(listeners.map((listener) => listener.close()));
    },
  );
}
