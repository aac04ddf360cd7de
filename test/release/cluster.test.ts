// A rolling upgrade: a released server and today's share one Redis.
import { describe, expect, onTestFinished, test } from "vitest";
import { person } from "../support/approvals.js";
import { aborted, collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer, startRedis } from "../support/redis.js";
import { heldToolOf, startMixed, today } from "./mixed.js";
import { released } from "./released.js";
import { DATA } from "./samples.js";

describe.skipIf(!redisServer).each([
  ["today's server dispatches to a released server's client", today, released],
  ["a released server dispatches to a client of today's server", released, today],
])("%s", (_, dispatching, holding) => {
  test("with approval, progress, a result, messages and cancellation", async () => {
    const { url } = await startRedis();
    const optionsOf = (build) => ({
      store: build.redis.redisStore({ url, timeoutMs: 20_000 }),
      policy: { ask: ["work"] },
    });
    const { client } = await startMixed({ clientBuild: holding, serverBuild: holding }, optionsOf(holding));
    const server = dispatching.server.createToolServer(optionsOf(dispatching));
    onTestFinished(() => server.close());
    const [work, someone] = [heldToolOf(holding, "work"), person(true, true)];
    const listener = await client.listen("c1", { tools: [work.tool], approve: someone.approve });
    const conversation = server.conversation("c1");
    await conversation.waitForListener({ tool: "work" });

    const updates: unknown[] = [];
    const onProgress = (update: unknown) => void updates.push(update);
    const first = conversation.dispatch({ id: "call_1", name: "work", args: DATA }, { turnId: "t1", onProgress });
    const { args, context, finish } = await work.started();
    context.progress("half");
    await until(() => expect(updates).toEqual(["half"]));
    finish(args);
    expect([(await first).output, someone.asked.length]).toEqual([DATA, 1]);

    const [atServer, atClient] = [collect(conversation, "message"), collect(listener, "message")];
    await conversation.send("down");
    await listener.send("up");
    await until(() => expect([atServer.map(({ data }) => data), atClient]).toEqual([["up"], ["down"]]));

    const second = conversation.dispatch({ id: "call_2", name: "work" });
    const run = await work.started(2);
    await conversation.cancel();
    expect((await second).error).toMatchObject({ code: "cancelled", ran: "maybe" });
    await aborted(run);
  });
});
