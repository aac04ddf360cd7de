import { connect } from "toolferry/client";
import { redisStore } from "toolferry/redis";
import { createToolServer } from "toolferry/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../cli/folder-with.js";
import { probe } from "../support/approvals.js";
import { certificatesFor, openssl } from "../support/certificates.js";
import { heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { redisServer, startRedis } from "../support/redis.js";
import { redisSentinel, startSentinel, startWatchedRedis } from "../support/sentinels.js";
import { startServe } from "../support/serve.js";

const KEY = { table: "counters", scope: "c1", key: "k" } as const;

function open(options: any): any {
  const store = redisStore({ timeoutMs: 20_000, ...options });
  onTestFinished(() => store.close());
  return store;
}

describe.skipIf(!redisServer || !redisSentinel)("Redis under Sentinel", () => {
  test("a cluster rides out the death of its primary, and no call runs twice", async () => {
    const { primary, replica, sentinel, password } = await startWatchedRedis(3000);
    const start = () => {
      const store = redisStore({
        sentinel: { name: "main", urls: [sentinel.url] },
        password,
        database: 2,
        timeoutMs: 20_000,
      });
      const server = createToolServer({ store, resumeWindowMs: 60_000 });
      onTestFinished(() => server.close());
      return server;
    };
    const [conversation, { url }] = [start().conversation("c1"), await start().listen()];
    const client = await connect({ url });
    onTestFinished(() => client.close());
    const [slow, quick] = [heldTool("slow"), probe("quick")];
    await client.listen("c1", { tools: [slow.tool, quick.tool] });
    const turn = (name: string, turnId: string) => conversation.dispatch({ id: "a", name }, { turnId });
    expect((await turn("quick", "before")).ok).toBe(true);
    const running = turn("slow", "during");
    const run = await slow.started();
    await primary.command("set", "replicated", "yes");
    await until(async () => expect(await replica.command("get", "replicated")).toBe("yes"));

    await primary.stop();
    run.finish("written");
    await until(async () => expect((await turn("quick", "after")).ok).toBe(true));
    await running;
    expect([(await turn("slow", "during")).output, (await turn("quick", "before")).ok]).toEqual(["written", true]);
    expect([slow.runs.length, quick.runs.length]).toEqual([1, 2]);
    expect(await replica.command("info", "keyspace")).toContain("db2:");
  });

  test("the store leaves a primary that is replaced while it lives, whatever a frozen or stale Sentinel says", async () => {
    const { primary, replica, sentinel, password } = await startWatchedRedis(60_000);
    // Without the password these two learn nothing, and name the first primary for ever.
    const lines = [`sentinel monitor main 127.0.0.1 ${primary.port} 9`];
    const [frozen, stale] = [await startSentinel(lines), await startSentinel(lines)];
    frozen.freeze();
    const store = open({ sentinel: { name: "main", urls: [frozen.url, stale.url, sentinel.url] }, password });
    await store.set(KEY, "old");
    await sentinel.command("failover", "main");
    await until(async () => expect(await replica.command("info", "replication")).toContain("role:master"));
    await until(async () => {
      await store.set(KEY, "new");
      expect(await replica.command("get", "toolferry:v1:{c1}:counters:k")).toContain("new");
    });
    expect(await stale.command("get-master-addr-by-name", "main")).toEqual(["127.0.0.1", `${primary.port}`]);
  });

  test("a name that no Sentinel knows is named as the cause", async () => {
    const { url } = await startSentinel([]);
    const store = open({ sentinel: { name: "mian", urls: [url] }, timeoutMs: 500 });
    await until(() => expect(store.get(KEY)).rejects.toThrow(/"mian".*No such master/));
  });

  test.skipIf(!openssl)("serve takes Sentinel and TLS in its config, with the authority's file beside it", async () => {
    const { files, ca } = certificatesFor("IP:127.0.0.1");
    const [redisPort, sentinelPort] = [await reservePort(), await reservePort()];
    const tls = { "cert-file": files.cert, "key-file": files.key, "ca-cert-file": files.ca, "auth-clients": "no" };
    const pairs = (port: number) => Object.entries({ ...tls, port }).map(([key, value]) => [`tls-${key}`, `${value}`]);
    await startRedis({ args: pairs(redisPort).flatMap(([key, value]) => [`--${key}`, value]) });
    const lines = pairs(sentinelPort).map((pair) => pair.join(" "));
    await startSentinel([...lines, "tls-replication yes", `sentinel monitor main 127.0.0.1 ${redisPort} 1`]);
    const store = { sentinel: { name: "main", urls: [`rediss://127.0.0.1:${sentinelPort}`] }, tls: { ca: "ca.pem" } };
    const path = folderWith({ "ca.pem": ca, "config.json": JSON.stringify({ store }) });
    const { url, printed, child, ended } = await startServe(["--config", path("config.json")]);
    expect(printed.stdout).toContain("Redis, through Sentinel");
    await until(async () => expect((await fetch(`${url}/healthz`)).status).toBe(200));
    child.kill("SIGTERM");
    expect((await ended).code).toBe(0);
  });
});

const urls = ["redis://127.0.0.1:1"];

test.each([
  [{ url: urls[0], sentinel: { name: "main", urls } }, "not both"],
  [{ url: urls[0], password: "hunter2" }, "put them in the url"],
  [{ sentinel: { urls } }, "sentinel.name must be"],
  [{ sentinel: { name: "main", urls: urls[0] } }, "sentinel.urls must be a list"],
  [{ sentinel: { name: "main", urls: ["127.0.0.1:26379"] } }, "sentinel.urls[0] must be redis://"],
  [{ sentinel: { name: "main", urls: ["redis://127.0.0.1:1/2"] } }, "Use the option database"],
  [{ sentinel: { name: "main", urls: [...urls, "rediss://127.0.0.1:2"] } }, "all with rediss://"],
  [{ sentinel: { name: "main", urls }, database: -1 }, "database"],
  [{ sentinel: { name: "main", urls }, tls: {} }, "rediss://"],
])("redisStore refuses %j", (options: any, message) => {
  expect(() => redisStore(options)).toThrow(message);
});
