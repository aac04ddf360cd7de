import { expect, test } from "vitest";
import { answering, collect, heldTool } from "../support/held-tool.js";
import { CODECS, startPair, startServer, until } from "../support/pair.js";

const finished = (seen: any[]) => until(() => expect(seen.at(-1)?.state).toBe("finished"));

test.each(CODECS)("a watcher sees a call's whole life (%s)", async (codec) => {
  const build = heldTool("build");
  const { call, join, listener } = await startPair({ tools: [build.tool] });
  const watcher = await (await join({ codec })).listen("c1", { watch: true });
  const seen = collect(watcher, "call");
  void call("build", { target: "all" }, { turnId: "t1" });
  const run = await build.started();
  run.context.progress(0);
  run.finish("built");
  await finished(seen);
  const same = { key: seen[0].key, callId: "call_1", name: "build", turnId: "t1", args: { target: "all" } };
  expect(seen).toMatchObject([
    { ...same, state: "pending" },
    { ...same, state: "running", executor: { id: listener.id } },
    { ...same, state: "running", progress: 0 },
    { ...same, state: "finished", outcome: { ok: true, content: [{ type: "text", text: "built" }] } },
  ]);
  expect(watcher.calls).toEqual([]);
});

test("a question shows as waiting, and then who answered it", async () => {
  const { call, join, listener } = await startPair({ tools: [answering("confirm", "yes", { interactive: true })] });
  const seen = collect(await (await join()).listen("c1", { watch: true }), "call");
  await call("confirm");
  await finished(seen);
  expect(seen.map(({ state, executor }) => [state, executor?.id])).toEqual([
    ["pending", undefined],
    ["waiting", undefined],
    ["finished", listener.id],
  ]);
});

test("a watcher that joins late sees what is open, and not what has finished", async () => {
  const [build, confirm] = [heldTool("build"), heldTool("confirm", { interactive: true })];
  const { call, join, conversation } = await startPair({ tools: [build.tool, confirm.tool, answering("quick", 1)] });
  await call("quick");
  void call("build", { n: 1 });
  void conversation.child({ id: "reviewer" }).dispatch({ id: "call_2", name: "confirm" });
  const watcher = await (await join()).listen("c1", { watch: true });
  await until(() =>
    expect(watcher.calls).toMatchObject([
      { callId: "call_2", state: "running", args: { n: 1 } },
      { callId: "call_2", state: "waiting", childId: "reviewer" },
    ]),
  );
  await conversation.cancel();
  await until(() => expect(watcher.calls).toEqual([]));
});

test("a call that is refused shows with its error", async () => {
  const { call, join } = await startServer();
  const seen = collect(await (await join()).listen("c1", { watch: true }), "call");
  const { error } = await call("missing");
  await finished(seen);
  expect(seen.at(-1).outcome).toMatchObject({ ok: false, error });
});

test("a listener that does not watch is shown nothing, and one that only watches is not waited for", async () => {
  const { call, join, conversation } = await startServer();
  const client = await join();
  await client.listen("c1", { watch: true });
  const waiting = conversation.waitForListener();
  const host = await client.listen("c1", { tools: [answering("quick", 1)] });
  expect((await waiting).id).toBe(host.id);
  const seen = collect(host, "call");
  await call("quick");
  await host.setTools([]);
  expect(seen).toEqual([]);
});
