import { readFileSync } from "node:fs";
import { join } from "node:path";
import { httpHandler } from "toolferry/http";
import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { onEachStore, type Site, startSite } from "../devices/start.js";
import { folderWith } from "../os/files/workspace.js";
import { freshPath, openRedis, openSqlite } from "../store/stores.js";
import { person, probe } from "../support/approvals.js";
import { until } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";

const listen = async (site: Site, subject: string, options: object, can?: string[]) =>
  (await site.join(subject, { conversations: "*", can })).listen("c1", options);

/** A host whose tool runs until it is aborted, and a watcher with the finished calls that it has seen. */
async function supervised(site: Site) {
  let aborted = 0;
  const run = (_, { signal }) => new Promise(() => signal.addEventListener("abort", () => aborted++));
  await listen(site, "host", { tools: [probe("hang", { run }).tool] });
  const watcher = await listen(site, "ada", { name: "phone", watch: true });
  const finished: any[] = [];
  watcher.on("call", (call) => call.state === "finished" && finished.push(call));
  const running = (count: number) =>
    until(() => expect(watcher.calls.filter(({ state }) => state === "running")).toHaveLength(count));
  return { watcher, finished, running, aborted: () => aborted };
}

onEachStore((start) => {
  test("a listener stops one call and then all, the model is told, and watchers see who", async () => {
    const site = await start();
    const { watcher, finished, running, aborted } = await supervised(site);
    const outcomes = [site.call("hang"), site.call("hang"), site.call("hang")];
    await running(3);
    expect(await watcher.stop(watcher.calls.find(({ callId }) => callId === "call_1")?.key)).toBe(1);
    expect(await outcomes[0]).toMatchObject({ error: { code: "cancelled", ran: "maybe" } });
    expect((await outcomes[0]).text).toContain("A person stopped this call.");
    expect([await watcher.stop("no such key"), await watcher.stop()]).toEqual([0, 2]);
    await until(() => expect([aborted(), finished.length]).toEqual([3, 3]));
    expect(finished.map(({ endedBy }) => endedBy)).toEqual(Array(3).fill({ subject: "ada", name: "phone" }));
  });

  test("a call that was stopped before it reached a tool stays stopped when its turn is repeated", async () => {
    const site = await start({ waitForClientMs: 60_000 });
    await site.conversation.invite({ subject: "ada" });
    const dispatch = () => site.conversation.dispatch({ id: "1", name: "edit" }, { turnId: "t1" });
    const first = dispatch();
    await until(() => expect(site.needed).toHaveLength(1));
    await site.conversation.stop();
    const edit = probe("edit");
    await site.standBy("laptop", { tools: [edit.tool] });
    const stopped = { error: { code: "cancelled", ran: "no" } };
    expect([await first, await dispatch(), edit.runs]).toMatchObject([stopped, stopped, []]);
  });

  test("stopping all ends background tasks, also on a host that is away, and stopping one call does not", async () => {
    const site = await start({ resumeWindowMs: 60_000 });
    await listen(site, "host", { tools: osTools({ root: folderWith({}) }), trust: "full" });
    const begin = async () => (await site.call("bash", { command: "sleep 600", background: true })).output.task_id;
    const wait = (task_id: string, timeout_ms?: number) => site.call("task_wait", { task_id, timeout_ms });
    const first = await begin();
    await site.conversation.stop({ callId: "call_1" });
    expect((await wait(first, 1)).output.status).toBe("running");
    await (await listen(site, "ada", {})).stop();
    expect((await wait(first)).text).toMatch(/cancelled]\n\[A person stopped this task/);

    const second = await begin();
    site.proxy.down();
    await site.conversation.stop();
    site.proxy.up();
    expect((await wait(second)).output.status).toBe("cancelled");
    expect((await wait(await begin(), 1)).output.status).toBe("running");
  });

  test("a later watcher pages back through the history, which says where it ends", async () => {
    const site = await start({ watchHistory: 5 });
    await listen(site, "host", { tools: [probe("echo", { run: ({ n }) => `result ${n}` }).tool] });
    for (let n = 1; n <= 7; n++) await site.call("echo", { n });
    await site.server.parts.history.written();
    const watcher = await listen(site, "ada", { watch: true });
    const newest = await watcher.history({ limit: 3 });
    const oldest = await watcher.history({ before: newest.before });
    expect([oldest, newest].map(({ calls }) => calls.map(({ args }: any) => args.n))).toEqual([
      [3, 4],
      [5, 6, 7],
    ]);
    expect(newest.calls[2]).toMatchObject({
      state: "finished",
      outcome: { ok: true, content: [{ text: "result 7" }] },
    });
    expect([newest.incomplete, oldest.incomplete, oldest.before]).toEqual([false, true, undefined]);
    await site.conversation.forget();
    expect(await watcher.history()).toEqual({ calls: [], incomplete: false });
  });
});

test("the history outlives a restart, and keeps large calls small", async () => {
  const path = freshPath();
  const first = await startSite([openSqlite(path)], { watchHistory: 10, maxResultChars: 1e6 });
  await listen(first, "host", { tools: [probe("echo", { run: ({ text }) => text }).tool] });
  await first.call("echo", { text: "x".repeat(100_000) });
  await first.server.close();
  const second = await startSite([openSqlite(path)], { watchHistory: 10 });
  const [call]: any[] = (await (await listen(second, "ada", {})).history()).calls;
  expect([call.args, call.outcome.content[0].text.length < 40_000]).toEqual([undefined, true]);
});

test("stopping needs answer, the history needs watch and the server's option, and neither waits for a lost socket", async () => {
  const site = await startSite([undefined]);
  const viewer = await listen(site, "eve", {}, ["watch"]);
  await expect(viewer.stop()).rejects.toMatchObject({ code: "forbidden" });
  await expect(viewer.history()).rejects.toThrow("watchHistory");
  const blind = await listen(site, "eve", {}, ["answer"]);
  await expect(blind.history()).rejects.toMatchObject({ code: "forbidden" });
  site.proxy.down();
  await expect(blind.stop()).rejects.toMatchObject({ code: "disconnected" });
});

test("watchers see where an approval is asked for, who refused it, and a command's exit code", async () => {
  const site = await startSite([undefined], { policy: { ask: ["edit"] } });
  const own = person();
  const tools = [probe("edit").tool, probe("sh", { guarded: true, run: () => ({ exit_code: 3 }) }).tool];
  await listen(site, "host", { name: "laptop", tools, approve: own.approve });
  const other = person();
  const watcher = await listen(site, "ada", { name: "phone", watch: true, approve: other.approve });
  const finished: any[] = [];
  watcher.on("call", (call) => call.state === "finished" && finished.push(call));

  for (const [name, askedOn, asked, answer] of [
    ["sh", "executor", own, false],
    ["sh", "executor", own, true],
    ["edit", "listeners", other, false],
  ] as const) {
    const outcome = site.call(name);
    await until(() => expect(watcher.calls).toMatchObject([{ state: "waiting", askedOn }]));
    (await asked.next()).answer(answer);
    await outcome;
    await until(() => expect(watcher.calls).toEqual([]));
  }
  expect(finished).toMatchObject([
    { endedBy: { subject: "host", name: "laptop" } },
    { outcome: { ok: true, exitCode: 3 } },
    { endedBy: { subject: "ada", name: "phone" } },
  ]);
});

test("over HTTP, a client's token stops a call, and an agent's token or a misspelt body does not", async () => {
  const site = await startSite([undefined]);
  const { running, finished } = await supervised(site);
  const handler = httpHandler(site.server);
  const post = async (can: any, body: object) => {
    const authorization = `Bearer ${await site.server.issueToken({ subject: "bob", conversations: ["c1"], can })}`;
    const init = {
      method: "POST",
      headers: { authorization, "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    return handler.fetch(new Request("http://localhost/v1/conversations/c1/stop", init));
  };
  void site.call("hang");
  await running(1);
  expect([(await post(["dispatch"], {})).status, (await post(["answer"], { id: "call_1" })).status]).toEqual([
    403, 400,
  ]);
  expect(await (await post(["answer"], { callId: "call_1" })).json()).toEqual({ stopped: 1 });
  await until(() => expect(finished).toMatchObject([{ endedBy: { subject: "bob" } }]));
  await handler.close();
});

test.skipIf(!redisServer)("stopping all ends this server's background tasks while Redis is down", async () => {
  const redis = await startRedis();
  const site = await startSite([openRedis(redis.url, { timeoutMs: 5000 })]);
  const root = folderWith({});
  await listen(site, "host", { tools: osTools({ root }), trust: "full" });
  await site.call("bash", { command: "echo $$ > pid; exec sleep 600", background: true });
  const pid = await until(() => Number(readFileSync(join(root, "pid"), "utf8")) || expect.fail("It has not begun."));
  await redis.stop();
  await expect(site.conversation.stop()).rejects.toThrow();
  await redis.restart();
  await until(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"));
});
