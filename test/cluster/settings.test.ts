import { describe, expect, test } from "vitest";
import { brief } from "../durable/site.js";
import { probe } from "../support/approvals.js";
import { answering, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo, upTo } from "./start-cluster.js";

const DENIED = "denied, ran: no";
const namesOn = async ({ conversation }) => (await conversation.tools()).map(({ name }) => name);

async function begin(shared: object = {}) {
  const warnings: string[] = [];
  const ignore = () => {};
  const logger = { debug: ignore, info: ignore, error: ignore, warn: (_, message) => warnings.push(message) };
  const cluster = await startTwo({ logger, ...shared });
  await cluster.host(cluster.b, { tools: [probe("edit").tool, answering("look", "seen", { effect: "read" })] });
  const on = async (node, name: string) => brief(await node.call(name));
  return { ...cluster, warnings, on };
}

describe.skipIf(!redisServer)("a conversation's settings", () => {
  test("hold at once where they are set, and on every node once they resolve", async () => {
    const { a, b, agent, on, warnings } = await begin();
    const changes = collect(b.conversation, "toolsChanged");
    const shared = a.conversation.setPolicy({ trust: "plan" });
    expect(await on(a, "edit")).toBe(DENIED);
    await shared;
    expect([await on(b, "edit"), await on(agent(), "edit"), await on(b, "look")]).toEqual([DENIED, DENIED, "seen"]);
    expect(changes).toHaveLength(1);

    await Promise.all([b.conversation.setPolicy(undefined), a.conversation.setOffer(["edit"])]);
    for (const node of [a, b, agent()])
      expect([await on(node, "edit"), await namesOn(node)]).toEqual(["done", ["edit"]]);
    expect(warnings).toEqual([]);
  });

  test("end the same on every node when two change them at once", async () => {
    const { a, b, agent } = await begin();
    for (const _ of upTo(10)) {
      void a.conversation.setOffer([]);
      await Promise.all([a.conversation.setOffer(["edit"]), b.conversation.setOffer(["look"])]);
      expect(await namesOn(a)).toEqual(await namesOn(b));
    }
    expect(await namesOn(agent())).toEqual(await namesOn(a));
    expect(await namesOn(a)).toHaveLength(1);
  });

  test("wait for a node that is slow", async () => {
    const { a, spawn, on } = await begin();
    const slow = await spawn({ heartbeatMs: 15_000, logger: undefined });
    expect(await on(slow, "edit")).toBe("done");
    await a.sees(true);
    slow.freeze();
    let resolved = false;
    const shared = a.conversation.setPolicy({ trust: "plan" }).then(() => (resolved = true));
    // This gives up on the frozen node after its usual wait.
    await a.conversation.reroute();
    expect(resolved).toBe(false);
    slow.thaw();
    await shared;
    expect(await on(slow, "edit")).toBe(DENIED);
  });

  test("fail closed on other nodes where they are functions, until they are set there too", async () => {
    const { a, b, on, warnings } = await begin();
    const policy = () => ({ trust: "plan" }) as const;
    await a.conversation.setPolicy(policy);
    expect([await on(a, "look"), await on(b, "look")]).toEqual(["seen", DENIED]);
    expect(warnings).toEqual([expect.stringContaining("cannot be shared"), expect.stringContaining("elsewhere")]);
    await b.conversation.setPolicy(policy);
    expect([await on(a, "look"), await on(b, "look")]).toEqual(["seen", "seen"]);
    await b.conversation.setPolicy(() => ({ deny: ["look"] }));
    expect(await on(a, "look")).toBe(DENIED);

    await a.conversation.setPolicy({ deny: [{ tool: "edit", when: () => false }] });
    expect([await on(a, "edit"), await on(b, "edit"), await on(b, "look")]).toEqual(["done", DENIED, "seen"]);
    await a.conversation.setPolicy({ allow: ["look", { tool: "edit", when: () => true }] });
    expect([await on(a, "edit"), await on(b, "edit"), await on(b, "look")]).toEqual(["done", DENIED, "seen"]);
    await a.conversation.setOffer((tool) => tool.effect === "read");
    expect([await namesOn(a), await namesOn(b)]).toEqual([["look"], []]);
  });

  test("that this release cannot read refuse every call", async () => {
    const { b, agent, on } = await begin();
    const value = { value: { fromTheFuture: true }, at: Date.now() };
    await b.server.parts.store.swap(
      { table: "presence", scope: "c1", key: "policy" },
      { from: undefined, to: "v", value },
    );
    expect(await on(agent(), "look")).toBe(DENIED);
  });

  test("spread when Redis is back, and outlive its loss of everything", async () => {
    const { a, b, agent, on, redis } = await begin({ heartbeatMs: 1500, store: { timeoutMs: 1000 } });
    await a.conversation.setOffer(["edit"]);
    await redis.stop();
    await expect(a.conversation.setPolicy({ trust: "plan" })).rejects.toThrow("unavailable");
    await redis.restart();
    await until(async () => expect(await on(b, "edit")).toBe(DENIED));
    await until(() => a.conversation.setPolicy(undefined));
    const late = agent();
    await until(async () => expect(await namesOn(late)).toEqual(["edit"]));
  });
});

describe.skipIf(!redisServer)("what nodes hold of a conversation", () => {
  const TEXT = `${"😀 line\n".repeat(80_000)}the needle`;

  async function spooled(shared: object = {}) {
    const cluster = await startTwo({ spool: true, maxResultChars: 1000, ...shared });
    await cluster.host(cluster.b, { tools: [answering("dump", TEXT)] });
    const dump = async (node) => /"(result_[\w-]+)"/.exec((await node.call("dump")).text)[1];
    const read = async (node, id: string) => (await node.call("read_result", { id, search: "needle" })).text;
    return { ...cluster, dump, read };
  }

  test("a spooled result is read on any node, until resetTaint on any node", async () => {
    const { a, b, agent, dump, read, keys } = await spooled();
    const id = await dump(a);
    expect(await read(b, id)).toBe(`${TEXT.length - 10}: the needle\n[No more matches.]`);
    await agent().conversation.resetTaint();
    for (const node of [a, b]) expect(await read(node, id)).toContain("No result with that id");
    expect([await keys("*:pieces:*"), await keys("*:spooled")]).toEqual([[], []]);
  });

  test("a spooled result that makes room leaves the store too", async () => {
    const { a, b, dump, read, keys } = await spooled({ spool: { maxCharsPerConversation: TEXT.length * 1.5 } });
    const [first, second] = [await dump(a), await dump(a)];
    expect([await read(b, first), await read(b, second)]).toEqual([
      expect.stringContaining("No result with that id"),
      expect.stringContaining("the needle"),
    ]);
    expect(await keys(`*${first}*`)).toEqual([]);
  });

  test("forget() drops it from every node and from the store", async () => {
    const forgotten = [];
    const hooks = { forget: (id: string) => void forgotten.push(id) };
    const { a, b, agent, dump, read, keys, redis } = await spooled({ hooks, telemetry: { history: 10 } });
    const id = await dump(a);
    await Promise.all([a.conversation.setOffer(["nothing"]), b.conversation.setPolicy(() => ({ deny: ["*"] }))]);
    expect(a.conversation.history()).toHaveLength(1);
    await agent().conversation.forget();
    expect([a.conversation.history(), forgotten]).toEqual([[], ["c1", "c1", "c1"]]);
    const fields = (await redis.command("hkeys", "toolferry:v1:{c1}:presence")) as string[];
    expect([fields.filter((field) => !field.includes("/")), await keys("{c1}:*")]).toEqual([
      [],
      ["toolferry:v1:{c1}:presence"],
    ]);
    for (const node of [a, b]) expect(await read(node, id)).toContain("No result with that id");
  });
});
