import { randomUUID } from "node:crypto";
import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";
import { openRedis } from "../store/stores.js";
import { probe } from "../support/approvals.js";
import { startPair, until } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";

function latch() {
  let open = () => {};
  return Object.assign(new Promise<void>((resolve) => (open = resolve)), { open });
}

test.skipIf(!redisServer)(
  "a server that lost a call to one which then died takes it back, and gets its result",
  async () => {
    const { url } = await startRedis();
    const prefix = randomUUID();
    const [inHook, hook, started, finish] = [latch(), latch(), latch(), latch()];
    let runs = 0;
    const run = async () => {
      runs++;
      started.open();
      await finish;
      return "done";
    };
    const beforeCall = () => {
      inHook.open();
      return hook;
    };
    const store = openRedis(url, { prefix });
    const server = { store, resumeWindowMs: 30_000, hooks: { beforeCall } };
    const first = await startPair({ server, tools: [probe("edit", { run }).tool] });
    const states: string[] = [];
    first.server.on("callState", ({ state }) => states.push(state));
    const turn = (on) => on.conversation("c1").dispatch({ id: "1", name: "edit" }, { turnId: "t" });
    const outcome = turn(first.server);
    await inHook;
    // As the others would after the first server had frozen.
    const [{ key, holder, value }] = await store.list("open", "c1");
    await store.swap({ table: "open", scope: "c1", key }, { from: holder, to: "none/x", value });
    const second = createToolServer({ store: openRedis(url, { prefix }), resumeWindowMs: 30_000 });
    const cutShort = turn(second);
    await started;
    await Promise.all([second.close(), cutShort]);

    hook.open();
    await until(() => expect(states.filter((state) => state === "running")).toHaveLength(2));
    finish.open();
    expect(await outcome).toMatchObject({ ok: true, output: "done" });
    expect(runs).toBe(1);
  },
);
