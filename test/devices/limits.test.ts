import { memoryStore } from "toolferry/server";
import { expect, onTestFinished, test } from "vitest";
import { openRedis } from "../store/stores.js";
import { answering } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { launchRedis, redisServer } from "../support/redis.js";
import { onEachStore, type Site, startSite } from "./start.js";

const decline = () => undefined;

/** Stands by under this many names, with as few clients as that takes. */
async function standByMany({ join }: Site, count: number) {
  const clients = await Promise.all(Array.from({ length: Math.ceil(count / 16) }, () => join()));
  const names = Array.from({ length: count }, (_, index) => `d${index}`);
  return Promise.all(names.map((name, index) => clients[index >> 4].standBy({ name, join: decline })));
}

onEachStore((start) => {
  test("a subject has 100 devices: a new one takes the place of the longest away, or else is refused", async () => {
    const site = await start();
    const names = async () => (await site.server.devices("ada")).map(({ name }) => name);
    const devices = await standByMany(site, 100);
    const client = await site.join();
    const refusal = { code: "limit_reached", message: expect.stringContaining("100 devices") };
    await expect(client.standBy({ name: "new", join: decline })).rejects.toMatchObject(refusal);
    expect(await names()).toHaveLength(100);
    await site.standBy("laptop", {}, "bob");

    await devices[7].close();
    const closedAt = Date.now();
    await until(() => expect(Date.now()).toBeGreaterThan(closedAt));
    await devices[3].close();
    await until(async () =>
      expect((await site.server.devices("ada")).filter((each) => !each.connected)).toHaveLength(2),
    );
    await client.standBy({ name: "new", join: decline });
    expect(await names()).toHaveLength(100);
    expect(await names()).toEqual(expect.arrayContaining(["new", "d3"]));
    expect(await names()).not.toContain("d7");
  });

  test("a token that cannot host does not take a connected device's name, on any server", async () => {
    const { server, gateway, standBy, conversation, call, join } = await start();
    const { device } = await standBy("laptop", { tools: [answering("where", "laptop")] });
    const ports = server === gateway ? [undefined] : [undefined, (await server.listen()).port];
    for (const port of ports) {
      const agent = await join("ada", { can: ["dispatch", "watch"] }, port);
      const refusal = { code: "forbidden", message: expect.stringContaining('"host"') };
      await expect(agent.standBy({ name: "laptop", join: decline })).rejects.toMatchObject(refusal);
    }
    await conversation.invite({ subject: "ada" });
    expect([(await call("where")).output, device.signal.aborted]).toEqual(["laptop", false]);
  });
});

test.skipIf(!redisServer)("the limit on a subject's devices counts those of every server", async () => {
  const redis = await launchRedis();
  onTestFinished(() => redis.close());
  const site = await startSite([openRedis(redis.url), openRedis(redis.url)]);
  await standByMany(site, 100);
  const elsewhere = await site.join("ada", {}, (await site.server.listen()).port);
  await expect(elsewhere.standBy({ name: "new", join: decline })).rejects.toMatchObject({ code: "limit_reached" });
  expect(await site.gateway.devices("ada")).toHaveLength(100);
});

test("a connected device is found although its record has expired or been evicted", async () => {
  const store: any = memoryStore();
  const { standBy, server, conversation, call } = await startSite([store]);
  await standBy("laptop", { tools: [answering("where", "laptop")] });
  await store.delete({ table: "devices", scope: "ada", key: "laptop" });
  await conversation.invite({ subject: "ada" });
  expect(await server.devices("ada")).toMatchObject([{ name: "laptop", connected: true }]);
  expect(await call("where")).toMatchObject({ output: "laptop" });
});

test("a conversation keeps the last tools of 100 names of one subject", async () => {
  const { conversation, join } = await startSite([undefined]);
  await conversation.invite({ subject: "ada" });
  const client = await join();
  for (let i = 0; i < 103; i++)
    await (await client.listen("c1", { name: `d${i}`, tools: [answering(`t${i}`, i)] })).close();
  const names = (await conversation.tools()).map(({ name }) => name);
  expect([names.length, names.includes("t2"), names.includes("t3")]).toEqual([100, false, true]);
});

test("exceptions to an invitation count towards the limit on invitations", async () => {
  const { conversation } = await startSite([undefined]);
  await conversation.invite({ subject: "ada" });
  for (let i = 1; i < 1000; i++) await conversation.dismiss({ subject: "ada", device: `d${i}` });
  await conversation.dismiss({ subject: "ada", device: "d1" });
  await expect(conversation.dismiss({ subject: "ada", device: "more" })).rejects.toMatchObject({
    code: "limit_reached",
  });
  await conversation.dismiss({ subject: "ada" });
  await conversation.invite({ subject: "bob" });
});
