import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHILDREN, living, pidsIn, startShell } from "./start-shell.js";

async function startTasks(options = {}) {
  const shell = await startShell(options);
  const start = async (command, args = {}) => (await shell.bash(command, { background: true, ...args })).output.task_id;
  const peek = async (task_id) => (await shell.call("task_wait", { task_id, timeout_ms: 0 })).output;
  const list = async () => (await shell.call("task_list")).output.tasks;
  return { ...shell, start, peek, list };
}

test("a task starts at once, outlasts a wait that expires, and keeps its result", async () => {
  const { bash, call, peek, list, root } = await startTasks();
  const command = "echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 4";
  const { output, text } = await bash(command, { background: true });
  const { task_id } = output;
  expect(output).toEqual({ task_id, command, status: "running", exit_code: null });
  expect(text).toContain(task_id);

  await expect.poll(async () => (await peek(task_id)).stdout).toBe("one\n");
  const expired = await call("task_wait", { task_id, timeout_ms: 20 });
  expect(expired).toMatchObject({ ok: true, text: `one\n[${task_id}: still running]` });

  writeFileSync(join(root, "go"), "");
  const result = { task_id, command, status: "exited", exit_code: 4 };
  for (const name of ["task_wait", "task_wait", "task_cancel"]) {
    expect((await call(name, { task_id })).output).toEqual({ ...result, stdout: "one\n", stderr: "two\n" });
  }
  expect(await list()).toEqual([result]);
  expect((await call("task_list")).text).toBe(`${task_id} (exit code 4): ${command}`);
});

test("task_cancel returns once every process has ended", async () => {
  const { start, peek, call } = await startTasks();
  const children = Object.values(CHILDREN);
  const task_id = await start(`${children.join(" ")} sleep 90`);
  await expect.poll(async () => pidsIn((await peek(task_id)).stdout)).toHaveLength(children.length);
  const { output } = await call("task_cancel", { task_id });
  expect(output).toMatchObject({ status: "cancelled", exit_code: null });
  expect(living(pidsIn(output.stdout))).toEqual([]);
});

test("task_cancel ends what a finished task left running", async () => {
  const { start, call } = await startTasks();
  const task_id = await start('sleep 90 & echo "pid $!"');
  const left = pidsIn((await call("task_wait", { task_id })).output.stdout);
  expect(living(left)).toHaveLength(1);
  expect((await call("task_cancel", { task_id })).output.status).toBe("exited");
  expect(living(left)).toEqual([]);
});

test("a wait streams new output, and cancelling it leaves the task running", async () => {
  const { start, peek, call } = await startTasks();
  const task_id = await start("for n in {1..3000}; do echo tick; sleep 0.02; done");
  const controller = new AbortController();
  const onProgress = (update) => update.stdout.includes("tick") && controller.abort();
  expect((await call("task_wait", { task_id }, { onProgress, signal: controller.signal })).error.code).toBe(
    "cancelled",
  );
  const { stdout } = await peek(task_id);
  await expect.poll(async () => (await peek(task_id)).stdout.length).toBeGreaterThan(stdout.length + 20);
});

test("timeout_ms ends a task", async () => {
  const { start, call } = await startTasks();
  const task_id = await start("sleep 90", { timeout_ms: 50 });
  expect((await call("task_wait", { task_id })).output).toMatchObject({ status: "timeout", exit_code: null });
});

test("another conversation with the same tools can neither see nor end a task", async () => {
  const { start, peek, client, server, tools } = await startTasks();
  const task_id = await start("sleep 90");
  const listener = await client.listen("other", { tools });
  const call = (name, args) => server.conversation("other").dispatch({ id: name, name, args });
  expect((await call("task_list", {})).output).toEqual({ tasks: [] });
  for (const name of ["task_wait", "task_cancel"]) {
    expect((await call(name, { task_id })).error).toMatchObject({ category: "not_found" });
  }
  await listener.close();
  expect((await peek(task_id)).status).toBe("running");
});

test("tasks are forgotten when their listener closes", async () => {
  const { start, list, listener, client, tools } = await startTasks();
  await start("sleep 90");
  await listener.close();
  await client.listen(listener.conversationId, { tools });
  expect(await list()).toEqual([]);
});

test("maxTasks holds for calls that come together, and a cancelled task makes room", async () => {
  const { bash, call, list } = await startTasks({ maxTasks: 2 });
  const outcomes = await Promise.all([1, 2, 3, 4].map(() => bash("sleep 90", { background: true })));
  const refusal = { code: "limit_reached", ran: "no", message: expect.stringContaining("maxTasks = 2") };
  expect(outcomes.filter(({ ok }) => !ok).map(({ error }) => error)).toMatchObject([refusal, refusal]);
  await call("task_cancel", { task_id: (await list())[0].task_id });
  expect((await bash("true", { background: true })).ok).toBe(true);
});

test("only the 32 latest results are kept, and an old task that finishes late is among them", async () => {
  const { start, call, list } = await startTasks();
  const slow = await start("sleep 90");
  const quick = [];
  for (let n = 0; n < 34; n++) {
    quick.push(await start("true"));
    await call("task_wait", { task_id: quick[n] });
  }
  await call("task_cancel", { task_id: slow });
  await call("task_wait", { task_id: await start("true") });
  const kept = (await list()).map(({ task_id }) => task_id);
  expect(kept.slice(0, -1)).toEqual([slow, ...quick.slice(4)]);
});
