import { join } from "node:path";
import { connect } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { encodeValue } from "../../server/store/encoding.js";
import { folderWith } from "../cli/folder-with.js";
import { upTo } from "../cluster/start-cluster.js";
import { answering, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { away, brief, callsOf, connected, onEachStore, startSite } from "./site.js";

const tools = [answering("quick", "done")];

onEachStore((kind) => {
  const dispatch = async (site, id: string) => brief((await site.app.dispatch(id, callsOf("quick"), {}))[0]);

  test.each([
    ["reading the conversation fails", { how: "fail", method: "list" }],
    ["writing the listener fails", { how: "fail", method: "swap" }],
    ["writing the listener seems to fail", { how: "fail", method: "swap", after: true }],
  ])("while %s, a listen waits and the client's other conversations go on", async (_, fault) => {
    const site = await startSite(kind);
    const app = await site.start();
    const client = await site.listen("c1", { tools });
    const states = collect(client, "state");
    app.spoil({ scope: "c2", ...fault });
    let listened = false;
    const listening = client.listen("c2", { tools }).then(() => (listened = true));
    await until(() => expect(app.spoilt("c2")).toBe(true));

    const third = await client.listen("c3", { tools });
    expect([await dispatch(site, "c1"), await dispatch(site, "c3")]).toEqual(["done", "done"]);
    await third.close();
    expect(listened).toBe(false);
    app.mend();
    await listening;
    expect([await dispatch(site, "c2"), states]).toEqual(["done", []]);
  });

  test("a listen that the store never answers holds up no other conversation", async () => {
    const site = await startSite(kind);
    const app = await site.start();
    const client = await site.listen("c1", { tools });
    app.spoil({ how: "hang", scope: "c2" });
    client.listen("c2", { tools }).catch(() => {});
    await client.listen("c3", { tools });
    expect([await dispatch(site, "c1"), await dispatch(site, "c3")]).toEqual(["done", "done"]);
  });

  test("a listen that the whole store failed is answered after a resume", async () => {
    const site = await startSite(kind);
    const app = await site.start();
    const client = await site.listen("c1", { tools });
    await app.conversation("c2", "listeners");
    app.spoil({ how: "fail" });
    const listening = client.listen("c2", { tools });
    await until(() => expect(app.spoilt("c2")).toBe(true));
    client.road.cut();
    await away(client);
    app.mend();
    client.road.restore();
    await listening;
    expect([await dispatch(site, "c1"), await dispatch(site, "c2")]).toEqual(["done", "done"]);
  });

  test("a message behind a waiting listen is delivered after it, and acknowledged only then", async () => {
    const site = await startSite(kind);
    const app = await site.start();
    const heard = [];
    app.server("on", "message", ({ data }) => heard.push(data));
    const client = await RawClient.greet(`ws://127.0.0.1:${app.port()}`, { features: ["resume"] });
    onTestFinished(async () => void (await client.close()));
    await client.listen("c1");
    app.spoil({ how: "fail", scope: "c2" });
    client.send(
      { type: "Listen", conversationId: "c2" },
      { type: "Message", conversationId: "c2", seq: 1, data: "waits" },
      { type: "Message", conversationId: "c1", seq: 2, data: "passes" },
    );
    expect([await client.sync(), heard]).toEqual([[], ["passes"]]);
    app.mend();
    await client.next("Listening");
    await until(async () => expect((await client.next("Ack")).messages).toBe(2));
    expect(heard).toEqual(["passes", "waits"]);
  });

  test("a client with many listeners resumes with exactly those after a crash", async () => {
    const site = await startSite(kind);
    await site.spawn();
    const client = await site.listen("c0", { tools });
    const listeners = [];
    for (const n of upTo(40)) listeners.push(await client.listen(`c${n + 1}`, { tools }));
    await Promise.all([listeners[2].close(), listeners[30].close()]);
    const states = collect(client, "state");
    await site.crash();
    await away(client);
    site.restore();
    await connected(client);
    await until(() => expect(states.at(-1)).toEqual({ state: "connected", resumed: true }));
    const outcomes = await Promise.all(upTo(41).map((n) => dispatch(site, `c${n}`)));
    expect(outcomes).toEqual(upTo(41).map((n) => (n === 3 || n === 31 ? "no_listener, ran: no" : "done")));
    await until(async () => expect(await site.app.store("list", "joined")).toEqual([]));
  });
});

test("on SQLite a listen, and its end, cost the same among 1,000 listeners as among 100", async () => {
  const store: any = sqliteStore({ path: join(folderWith()(), "store.db") });
  const cost = { operations: 0, bytes: 0 };
  const counting = { ...store };
  for (const method of ["get", "set", "swap", "delete", "list"]) {
    counting[method] = async (...args) => {
      const result = await store[method](...args);
      cost.operations++;
      cost.bytes += encodeValue([args, result] as any).length;
      return result;
    };
  }
  const server = createToolServer({ store: counting, resumeWindowMs: 60_000 });
  onTestFinished(() => server.close());
  const { url } = await server.listen();
  const costOfEach = async (count: number) => {
    const client = await connect({ url });
    onTestFinished(() => client.close());
    Object.assign(cost, { operations: 0, bytes: 0 });
    const listeners = [];
    for (const n of upTo(count)) listeners.push(await client.listen(`${count}-${n}`, { tools }));
    for (const listener of listeners) await listener.close();
    const each = { operations: cost.operations / count, bytes: cost.bytes / count };
    await client.close();
    return each;
  };
  const [few, many] = [await costOfEach(100), await costOfEach(1000)];
  expect(few.operations).toBeGreaterThan(2);
  expect(many.operations).toBeLessThan(few.operations * 1.1);
  expect(many.bytes).toBeLessThan(few.bytes * 1.1);
});
