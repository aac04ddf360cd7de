import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { osTools } from "toolferry/os";
import { expect, onTestFinished, test, vi } from "vitest";
import { FOR_CONVERSATION, person, probe } from "../support/approvals.js";
import { until } from "../support/pair.js";
import { onEachStore, startSite } from "./start.js";

const ADA = { subject: "ada" };

function folder() {
  const root = mkdtempSync(join(tmpdir(), "toolferry-idle-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

onEachStore((start) => {
  test("after leaving for being idle, a device still has its grants and what was read", async () => {
    // The clock that measures idleness stands still, or a slow round trip would make the device leave in mid-call.
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const { standBy, conversation, call } = await start({ deviceIdleMs: 200 });
    const root = folder();
    writeFileSync(join(root, "a.txt"), "one two");
    const someone = person(FOR_CONVERSATION);
    await standBy("laptop", { tools: osTools({ root }), approve: someone.approve });
    await conversation.invite(ADA);
    await call("read", { path: "a.txt" });
    expect((await call("edit", { path: "a.txt", old_string: "one", new_string: "1" })).ok).toBe(true);
    vi.advanceTimersByTime(200);
    await until(async () => expect(await conversation.listeners()).toEqual([]));

    expect((await call("edit", { path: "a.txt", old_string: "two", new_string: "2" })).ok).toBe(true);
    expect([readFileSync(join(root, "a.txt"), "utf8"), someone.asked.length]).toEqual(["1 2", 1]);
  });

  test("dismiss and forget close an idle listener, and no other", async () => {
    const { server, standBy, conversation } = await start({ deviceIdleMs: 200 });
    const [laptop, desk] = [(await standBy("laptop")).device, (await standBy("desk")).device];
    const both = [conversation, server.conversation("c2")];
    for (const each of both) await each.invite(ADA).then(() => each.tools());
    for (const each of both) await until(async () => expect(await each.listeners()).toEqual([]));
    const joined = () => [laptop, desk].map(({ listeners }) => listeners.map((each) => each.conversationId));
    const [{ signal }] = laptop.listeners;
    await conversation.dismiss({ ...ADA, device: "laptop" });
    await until(() => expect(joined()).toEqual([["c2"], ["c1", "c2"]]));
    expect(signal.reason.code).toBe("dismissed");
    await both[1].forget();
    await until(() => expect(joined()).toEqual([[], ["c1"]]));
  });

  test("an idle device's message brings it back", async () => {
    const { standBy, conversation } = await start({ deviceIdleMs: 200 });
    const { device } = await standBy("laptop");
    const heard = new Promise((resolve) => conversation.on("message", ({ data }) => resolve(data)));
    await conversation.invite(ADA);
    await conversation.tools();
    await until(async () => expect(await conversation.listeners()).toEqual([]));
    await device.listeners[0].send("hello");
    expect(await heard).toBe("hello");
  });
});

test("a device stays while a task is open, and leaves the conversation beside it", async () => {
  const { server, standBy, conversation, call } = await startSite([undefined], { deviceIdleMs: 100 });
  await standBy("laptop", { tools: osTools({ root: folder() }), trust: "full" });
  const other = server.conversation("c2");
  for (const each of [conversation, other]) await each.invite(ADA);
  const { output } = await call("bash", { command: "sleep 60", background: true });
  await other.tools();
  await until(async () => expect(await other.listeners()).toEqual([]));
  expect(await conversation.listeners()).toHaveLength(1);
  await call("task_cancel", { task_id: output.task_id });
  await until(async () => expect(await conversation.listeners()).toEqual([]));
});

test("a device with a task rejoins after a reconnection, so that the task can be stopped", async () => {
  const { standBy, conversation, call, proxy } = await startSite([undefined], { resumeWindowMs: 0 });
  await standBy("laptop", { tools: osTools({ root: folder() }), trust: "full" });
  await conversation.invite(ADA);
  const { output } = await call("bash", { command: "sleep 600", background: true });
  proxy.down();
  await until(async () => expect(await conversation.listeners()).toEqual([]));
  proxy.up();
  await until(async () => expect(await conversation.listeners()).toHaveLength(1));
  await conversation.stop();
  expect((await call("task_wait", { task_id: output.task_id })).output.status).toBe("cancelled");
});

test("a device can be used in more conversations than a client may listen to at once", async () => {
  const { server, standBy } = await startSite([undefined], { limits: { maxListenersPerConnection: 10 } });
  const { tool, runs } = probe("edit");
  await standBy("laptop", { tools: [tool] });
  for (let i = 0; i < 60; i++) {
    const conversation = server.conversation(`c${i % 30}`);
    await conversation.invite(ADA);
    await conversation.dispatch({ id: "1", name: "edit" });
  }
  expect(runs).toHaveLength(60);
});
