import { expect, test } from "vitest";
import { freshPath, openSqlite } from "../store/stores.js";
import { probe } from "../support/approvals.js";
import { until } from "../support/pair.js";
import { onEachStore, startSite } from "./start.js";

const names = (items: { name?: string }[]) => items.map(({ name }) => name);
const ADA = { subject: "ada" };
const LAPTOP = { subject: "ada", device: "laptop" };

onEachStore((start) => {
  test("a device joins when its conversation is used, and only once", async () => {
    const { server, standBy, conversation, call } = await start();
    const { invitations } = await standBy("laptop", { tools: [probe("edit").tool] });
    expect(await server.devices("ada")).toEqual([{ name: "laptop", connected: true, info: { name: "laptop" } }]);
    expect(await server.devices("bob")).toEqual([]);
    for (let i = 0; i < 2; i++) await conversation.invite({ ...LAPTOP, context: { folder: "a" } });
    expect(await conversation.listeners()).toEqual([]);

    expect((await Promise.all([call("edit"), call("edit")])).map(({ ok }) => ok)).toEqual([true, true]);
    expect(invitations).toEqual([{ conversationId: "c1", context: { folder: "a" } }]);
    expect(await conversation.listeners()).toMatchObject([
      { subject: "ada", name: "laptop", info: { name: "laptop" } },
    ]);
  });

  test("a closed server refuses an invitation", async () => {
    const { server, conversation } = await start();
    await server.close();
    await expect(conversation.invite(ADA)).rejects.toMatchObject({ code: "closed" });
  });

  test("tools, send and waitForListener each bring the device in", async () => {
    const { server, standBy } = await start();
    const { device } = await standBy("laptop", { tools: [probe("edit").tool] });
    const messages: unknown[] = [];
    device.on("listener", (listener) => listener.on("message", (data) => messages.push(data)));
    const [a, b, c] = ["a", "b", "c"].map((id) => server.conversation(id));
    const waiting = c.waitForListener();
    for (const conversation of [a, b, c]) await conversation.invite(ADA);
    expect(names(await a.tools())).toEqual(["edit"]);
    expect(await b.send("hello")).toBe(1);
    expect((await waiting).name).toBe("laptop");
    await until(() => expect(messages).toEqual(["hello"]));
  });

  test("while a device is away its last tools stay on offer, and a call fails at once", async () => {
    const { server, standBy, conversation, call } = await start();
    const tools = [probe("edit").tool];
    const { client } = await standBy("laptop", { tools });
    await conversation.invite(LAPTOP);
    const before = await conversation.tools();
    await client.close();
    await until(async () => expect(await conversation.listeners()).toEqual([]));
    await until(async () => expect(await server.devices("ada")).toMatchObject([{ connected: false }]));

    expect(await conversation.tools()).toEqual(before);
    expect((await call("edit")).error).toMatchObject({ code: "no_listener", ran: "no" });
    await standBy("laptop", { tools });
    expect((await call("edit")).ok).toBe(true);
    await conversation.dismiss(LAPTOP);
    expect(await conversation.tools()).toEqual([]);
  });

  test("an invitation gives nothing to another subject, another name or another conversation", async () => {
    const { standBy, join, conversation } = await start();
    const others = [await standBy("laptop", {}, "bob"), await standBy("phone")];
    await conversation.invite(LAPTOP);
    await conversation.tools();
    expect(others.flatMap(({ invitations }) => invitations)).toEqual([]);
    const forbidden = { code: "forbidden" };
    await expect(others[0].client.listen("c1", { name: "laptop" })).rejects.toMatchObject(forbidden);
    await expect(others[1].client.listen("c1", { name: "phone" })).rejects.toMatchObject(forbidden);
    await expect(others[1].client.listen("c2", { name: "laptop" })).rejects.toMatchObject(forbidden);

    const reader = await join("ada", { can: ["watch"] });
    const listener = await reader.listen("c1", { name: "laptop", tools: [probe("edit").tool] });
    expect(names(listener.refused)).toEqual(["edit"]);
  });

  test("a dismissed device loses its listener at once, also under an invitation to all", async () => {
    const { standBy, conversation } = await start();
    const [laptop] = [await standBy("laptop"), await standBy("phone")];
    await conversation.invite(ADA);
    await conversation.tools();
    const closed = new Promise((resolve) => laptop.device.listeners[0].on("close", resolve));
    await conversation.dismiss(LAPTOP);
    expect(await closed).toMatchObject({ error: { code: "dismissed" } });
    await conversation.tools();
    expect(names(await conversation.listeners())).toEqual(["phone"]);
    await expect(laptop.client.listen("c1", { name: "laptop" })).rejects.toMatchObject({ code: "forbidden" });

    await conversation.forget();
    await conversation.tools();
    expect(await conversation.listeners()).toEqual([]);
  });

  test("a revoked device loses its listener, and a refreshed one keeps it", async () => {
    const { server, standBy, conversation } = await start();
    const { client } = await standBy("laptop");
    await conversation.invite(ADA);
    await conversation.tools();
    await client.refreshToken(await server.issueToken(ADA));
    expect(await conversation.listeners()).toHaveLength(1);
    await server.revoke(ADA);
    await until(async () => expect(await conversation.listeners()).toEqual([]));
  });

  test("a device may decline, or fail to join, without holding the conversation up", async () => {
    const { join, conversation, call } = await start();
    const client = await join();
    const errors: string[] = [];
    client.on("error", ({ message }) => errors.push(message));
    let asked = 0;
    await client.standBy({ name: "laptop", join: () => void asked++ });
    await client.standBy({ name: "phone", join: () => Promise.reject(new Error("No such folder.")) });
    await conversation.invite(ADA);
    for (let i = 0; i < 3; i++) expect((await call("edit")).error.code).toBe("no_listener");
    expect([asked, errors]).toEqual([1, [expect.stringContaining("No such folder.")]]);
  });

  test("a second client of the same name replaces the first", async () => {
    const { standBy, conversation, call } = await start();
    const [first, second] = [probe("edit"), probe("edit")];
    const { device } = await standBy("laptop", { tools: [first.tool] });
    await conversation.invite(ADA);
    await call("edit");
    const closed = new Promise((resolve) => device.on("close", resolve));
    await standBy("laptop", { tools: [second.tool] });
    expect(await closed).toMatchObject({ error: { code: "replaced" } });
    await until(async () => expect((await call("edit")).ok).toBe(true));
    expect([first.runs.length, second.runs.length]).toEqual([1, 1]);
  });

  test.each([0, 30_000])(
    "with a resume window of %i ms, a device is back after its socket is cut",
    async (resumeWindowMs) => {
      const { standBy, conversation, call, proxy } = await start({ resumeWindowMs });
      const { client, invitations } = await standBy("laptop", { tools: [probe("edit").tool] });
      await conversation.invite(ADA);
      await call("edit");
      const back = new Promise((resolve) => client.on("state", ({ state }) => state === "connected" && resolve(state)));
      proxy.cut();
      await back;
      expect((await call("edit", {}, { waitForClientMs: 20_000 })).ok).toBe(true);
      expect(invitations).toHaveLength(1);
    },
  );

  test("the server can remove one listener", async () => {
    const { join, conversation } = await start();
    const client = await join("ada", { conversations: ["c1"] });
    const [first] = [await client.listen("c1", { name: "a" }), await client.listen("c1", { name: "b" })];
    const closed = new Promise((resolve) => first.on("close", resolve));
    await conversation.removeListener(first.id);
    expect(names(await conversation.listeners())).toEqual(["b"]);
    expect(await closed).toMatchObject({ error: { code: "removed" } });
    await expect(conversation.removeListener("a")).rejects.toMatchObject({ code: "no_listener" });
  });
});

test("invitations, devices and their last tools outlive a restart", async () => {
  const path = freshPath();
  const tools = [probe("edit").tool];
  const first = await startSite([openSqlite(path)]);
  await first.standBy("laptop", { tools });
  await first.conversation.invite(LAPTOP);
  const offered = await first.conversation.tools();
  await first.call("edit");
  await first.server.close();

  const second = await startSite([openSqlite(path)]);
  expect(await second.server.devices("ada")).toMatchObject([{ name: "laptop", connected: false }]);
  expect(await second.conversation.tools()).toEqual(offered);
  await second.standBy("laptop", { tools });
  expect((await second.call("edit")).ok).toBe(true);
});

test("what is misspelt or too large is refused by name", async () => {
  const { join, conversation } = await startSite([undefined]);
  const client = await join();
  await expect(conversation.invite({ subject: "ada", name: "x" } as any)).rejects.toThrow('no option "name"');
  await expect(conversation.invite({ ...ADA, context: "x".repeat(9000) })).rejects.toThrow("invite: context");
  await expect(client.standBy({ name: "a", info: "x".repeat(9000), join: () => ({}) })).rejects.toThrow("8192 bytes");
  await expect(client.standBy({ name: "a" } as any)).rejects.toThrow("join must be a function");
});
