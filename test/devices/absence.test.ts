import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { askUserTool } from "toolferry/client";
import { osTools } from "toolferry/os";
import { expect, onTestFinished, test } from "vitest";
import { freshPath, openSqlite } from "../store/stores.js";
import { denial, person, probe } from "../support/approvals.js";
import { until } from "../support/pair.js";
import { onEachStore, type Site, startSite } from "./start.js";

const ADA = { subject: "ada" };
const PATIENT = { waitForClientMs: 60_000 };
const nextNeed = ({ needed }: Site) => until(() => needed.shift() ?? expect.fail("No client is needed."));

onEachStore((start) => {
  test("a call waits for its executor, outside its timeout, and watchers see what for", async () => {
    const site = await start(PATIENT);
    const watcher = await (await site.join("eve", { conversations: "*" })).listen("c1", { watch: true });
    await site.conversation.invite(ADA);
    const outcome = site.call("edit", {}, { timeoutMs: 20_000 });
    expect(await nextNeed(site)).toMatchObject({
      conversationId: "c1",
      name: "edit",
      need: "executor",
      subjects: ["ada"],
    });
    await until(() => expect(watcher.calls).toMatchObject([{ state: "waiting", need: "executor" }]));
    await site.standBy("laptop", { tools: [probe("edit").tool] });
    expect((await outcome).ok).toBe(true);
    expect(site.needed).toEqual([]);
  });

  test("an approval that is given while the executor is away is checked against the file as it then is", async () => {
    const site = await start({ ...PATIENT, policy: { trust: "ask" } });
    const root = mkdtempSync(join(tmpdir(), "toolferry-absence-"));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const laptop = () => site.standBy("laptop", { tools: osTools({ root }), trust: "auto" });
    const { client } = await laptop();
    await site.conversation.invite(ADA);
    const outcome = site.call("write", { path: "a.txt", content: "the model's" });
    const need = await nextNeed(site);
    expect([need.need, need.request.preview]).toEqual(["approval", expect.stringContaining("+the model's")]);

    await client.close();
    await until(async () => expect(await site.conversation.listeners()).toEqual([]));
    await site.standBy("phone", { approve: person(true).approve });
    expect((await nextNeed(site)).need).toBe("executor");
    writeFileSync(join(root, "a.txt"), "the person's");
    await laptop();
    expect((await outcome).ok).toBe(false);
    expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("the person's");
  });

  test("a question waits for someone to answer it, and for another if the first leaves", async () => {
    const site = await start(PATIENT);
    await site.conversation.invite(ADA);
    const outcome = site.call("ask_user", { questions: [{ question: "Which?" }] });
    expect((await nextNeed(site)).need).toBe("answer");
    let shown = false;
    const { client } = await site.standBy("phone", { tools: [askUserTool(() => new Promise(() => (shown = true)))] });
    await until(() => expect(shown).toBe(true));
    await client.close();
    expect((await nextNeed(site)).need).toBe("answer");
    await site.standBy("laptop", { tools: [askUserTool(() => ({ declined: true }))] });
    expect((await outcome).ok).toBe(true);
  });

  test("a call that was cancelled, or that nobody came for, never runs", async () => {
    const site = await start(PATIENT);
    await site.conversation.invite(ADA);
    const cancelled = site.call("edit");
    await nextNeed(site);
    await site.conversation.cancel();
    expect((await cancelled).error).toMatchObject({ code: "cancelled", ran: "no" });
    expect((await site.call("edit", {}, { waitForClientMs: 30 })).error).toMatchObject({
      code: "no_listener",
      ran: "no",
    });

    const { tool, runs } = probe("edit");
    await site.standBy("laptop", { tools: [tool] });
    await site.call("edit", { last: true });
    expect(runs).toEqual([{ last: true }]);
  });
});

test("by default nothing waits, and an approval that nobody comes for is denied as ever", async () => {
  const site = await startSite([undefined], { policy: { trust: "ask" } });
  await site.conversation.invite(ADA);
  expect((await site.call("edit")).error.code).toBe("no_listener");
  await site.standBy("laptop", { tools: [probe("edit").tool] });
  expect(await site.call("edit")).toMatchObject(denial("no_approver"));
  expect(site.needed).toEqual([]);
  expect(await site.call("edit", {}, { waitForClientMs: 20 })).toMatchObject(denial("no_approver"));
  expect(site.needed).toHaveLength(1);
  expect((await site.call("typo", {}, PATIENT)).error.code).toBe("unknown_tool");
});

test("a batch waits once for a client that does not come", async () => {
  const site = await startSite([undefined], { waitForClientMs: 20 });
  const outcomes = await site.conversation.dispatchBatch(["a", "b", "c"].map((id) => ({ id, name: "edit" })));
  expect(outcomes.map(({ error }) => error?.code)).toEqual(["no_listener", "no_listener", "no_listener"]);
  expect(site.needed).toHaveLength(1);
});

test("a policy that was tightened during the wait holds", async () => {
  const site = await startSite([undefined], PATIENT);
  const { tool, runs } = probe("edit");
  const { client } = await site.standBy("laptop", { tools: [tool] });
  await site.conversation.invite(ADA);
  await site.conversation.tools();
  await client.close();
  await until(async () => expect(await site.conversation.listeners()).toEqual([]));
  const outcome = site.call("edit");
  await nextNeed(site);
  site.conversation.setPolicy({ trust: "plan" });
  await site.standBy("laptop", { tools: [tool] });
  expect(await outcome).toMatchObject(denial("trust_mode"));
  expect(runs).toEqual([]);
});

test("a client inside its resume window is waited for, and needed at once", async () => {
  const site = await startSite([undefined], { ...PATIENT, resumeWindowMs: 60_000 });
  await site.standBy("laptop", { tools: [probe("edit").tool] });
  await site.conversation.invite(ADA);
  await site.conversation.tools();
  site.proxy.down();
  await until(async () => expect(await site.conversation.listeners()).toMatchObject([{ connected: false }]));
  const outcome = site.call("edit");
  expect((await nextNeed(site)).subjects).toEqual(["ada"]);
  site.proxy.up();
  expect((await outcome).ok).toBe(true);
});

test("the number of waits is bounded", async () => {
  const site = await startSite([undefined], PATIENT);
  const waiting = Array.from({ length: 1000 }, () => site.call("edit"));
  expect((await site.call("edit")).error).toMatchObject({ code: "limit_reached", ran: "no", retryable: true });
  await site.conversation.cancel();
  await Promise.all(waiting);
});

test("a turn's wait survives a restart", async () => {
  const path = freshPath();
  const first = await startSite([openSqlite(path)], PATIENT);
  await first.conversation.invite(ADA);
  const cutShort = first.call("edit", { n: 1 }, { turnId: "t" });
  await nextNeed(first);
  await Promise.all([first.server.close(), cutShort]);

  const second = await startSite([openSqlite(path)], PATIENT);
  const [{ calls, turnId }] = await second.server.unfinishedTurns();
  const outcomes = second.conversation.dispatchBatch(calls, { turnId });
  await nextNeed(second);
  const { tool, runs } = probe("edit");
  await second.standBy("laptop", { tools: [tool] });
  expect([(await outcomes)[0].ok, runs]).toEqual([true, [{ n: 1 }]]);
});

test("a policy that was tightened while a call waited a second time is held to the call's own effect", async () => {
  const site = await startSite([undefined], PATIENT);
  const { tool, runs } = probe("edit", { effect: "write", prepare: () => ({ effect: "destructive" }) });
  const someone = person();
  const { client } = await site.standBy("laptop", { tools: [tool], trust: "ask", approve: someone.approve });
  await site.conversation.invite(ADA);
  const outcome = site.call("edit");
  await someone.next();
  await client.close();
  await nextNeed(site);
  await site.conversation.setPolicy({ trust: "auto" });
  await site.standBy("laptop", { tools: [tool], trust: "full" });
  expect([await outcome, runs]).toMatchObject([denial("no_approver", "policy has changed"), []]);
});

test("an outbound call that waited is judged by the taint that has risen meanwhile", async () => {
  const site = await startSite([undefined], { ...PATIENT, policy: { taint: true } });
  const post = probe("post", { outbound: true });
  const someone = person();
  const { client } = await site.standBy("laptop", { tools: [post.tool], trust: "ask", approve: someone.approve });
  await site.standBy("desktop", { tools: [probe("vault", { effect: "read", sensitivity: "private" }).tool] });
  await site.conversation.invite({ subject: "ada" });
  const outcome = site.call("post");
  await someone.next();
  await client.close();
  await nextNeed(site);
  await site.call("vault");
  await site.standBy("laptop", { tools: [post.tool], trust: "full" });
  expect([await outcome, post.runs]).toMatchObject([denial("no_approver", "has seen private data"), []]);
});

onEachStore((start) => {
  test("a person can stop a call that waits, and it does not run when its device comes", async () => {
    const site = await start(PATIENT);
    await site.conversation.invite(ADA);
    const { device } = await site.standBy("phone", { watch: true });
    const outcome = site.call("edit", { n: 1 });
    await nextNeed(site);
    expect(await until(() => device.listeners[0].stop())).toBe(1);
    expect((await outcome).error).toMatchObject({ code: "cancelled", ran: "no" });
    const { tool, runs } = probe("edit");
    await site.standBy("laptop", { tools: [tool] });
    expect([(await site.call("edit", { n: 2 })).ok, runs]).toEqual([true, [{ n: 2 }]]);
  });
});
