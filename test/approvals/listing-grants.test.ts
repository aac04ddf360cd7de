import { memoryStore } from "toolferry/server";
import { describe, expect, test } from "vitest";
import { openRedis, openSqlite } from "../store/stores.js";
import { FOR_CONVERSATION, person, probe, SELF_DESCRIBING } from "../support/approvals.js";
import { startPair } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";

const coversOf = (kind: string) => `calls of "act" (${kind}) that are not destructive`;

/** The person allows two kinds for the conversation, and refuses all else. */
async function start(server: object, trust?: string) {
  const { approve } = person(FOR_CONVERSATION, FOR_CONVERSATION, ...Array(9).fill(false));
  const pair = await startPair({ tools: [probe("act", SELF_DESCRIBING).tool], server, listen: { trust, approve } });
  const runs = async (kind: string) => (await pair.call("act", { kind })).ok;
  expect([await runs("a"), await runs("b")]).toEqual([true, true]);
  return { ...pair, runs };
}

test("a listener lists its grants, and drops one", async () => {
  const { listener, runs } = await start({}, "ask");
  const [first, second] = listener.grants();
  expect([first.covers, second.covers]).toEqual([coversOf("a"), coversOf("b")]);
  expect([listener.revokeGrant(first.id), listener.revokeGrant(first.id)]).toEqual([true, false]);
  expect(listener.grants()).toEqual([second]);
  expect([await runs("a"), await runs("b")]).toEqual([false, true]);
  expect(() => listener.revokeGrant(second as any)).toThrow("takes the id");
});

async function listsAndDrops(store, trust?: string) {
  const { conversation, server, runs } = await start({ store, policy: { trust: "ask" } }, trust);
  const [first, second] = await conversation.grants();
  expect([first.covers, second.covers]).toEqual([coversOf("a"), coversOf("b")]);
  expect(await server.conversation("c2").revokeGrant(first.id)).toBe(false);
  expect([await conversation.revokeGrant(first.id), await conversation.revokeGrant(first.id)]).toEqual([true, false]);
  expect(await conversation.grants()).toEqual([second]);
  expect([await runs("a"), await runs("b")]).toEqual([false, true]);
  await conversation.forget();
  expect([await conversation.grants(), await store.list("granted", "c1")]).toEqual([[], []]);
}

describe("the server lists its grants, and drops one", () => {
  test("in memory", () => listsAndDrops(memoryStore()));
  test("when they were made on the executor's own prompt", () => listsAndDrops(memoryStore(), "ask"));
  test("in SQLite", () => listsAndDrops(openSqlite()));
  test.skipIf(!redisServer)("in Redis", async () => listsAndDrops(openRedis((await startRedis()).url)));
});
