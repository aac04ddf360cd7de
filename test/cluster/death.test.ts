import { describe, expect, test } from "vitest";
import { aborted, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { rawTool } from "../support/raw-client.js";
import { redisServer } from "../support/redis.js";
import { startCluster, startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("a node that is killed", () => {
  test("its clients resume elsewhere, or their calls fail without waiting for the timeout", async () => {
    const { agent, node, spawn, host, raw } = await startCluster({ secret: "s".repeat(32), resumeWindowMs: 3000 });
    const [a, b, c] = [agent(), await spawn(), await node()];
    const [back, lost] = [heldTool("back"), heldTool("lost")];
    const token = (resumeWindowMs?: number) =>
      a.server.issueToken({ subject: "u", conversations: "*", resumeWindowMs });
    // A resume first waits for the dead node's answer, which on a busy machine can use up the short window.
    const returning = await host(b, { tools: [back.tool] }, { token: await token(600_000) });
    const missing = await host(b, { tools: [lost.tool] }, { token: await token() });
    const minimal = await raw(b, { token: await token() });
    await minimal.listen("c1", [rawTool("minimal")]);
    const outcomes = ["back", "lost", "minimal"].map((name) => a.call(name));
    await Promise.all([back.started(), lost.started(), minimal.next("ToolCallForward")]);
    await b.kill();
    missing.leave();
    back.runs[0].finish("kept");
    expect(await returning.moveTo(c)).toBe(true);
    expect(returning.gaps).toEqual([{ direction: "incoming" }]);
    const gone = { error: { code: "disconnected", ran: "maybe" } };
    expect(await Promise.all(outcomes)).toMatchObject([{ output: "kept" }, gone, gone]);
    expect(back.runs).toHaveLength(1);
    await a.sees(true);
  });

  test("each of its clients has the resume window of its own token", async () => {
    const { a, b, spawn, host } = await startTwo({ secret: "s".repeat(32), resumeWindowMs: 0 });
    const [dying, brief, long] = [await spawn(), heldTool("brief"), heldTool("long")];
    const hostOf = async ({ tool }, resumeWindowMs: number) => {
      const token = await a.server.issueToken({ subject: tool.name, conversations: "*", resumeWindowMs });
      return host(dying, { tools: [tool] }, { token });
    };
    const [, { moveTo }] = [await hostOf(brief, 200), await hostOf(long, 600_000)];
    const outcomes = [a.call("brief"), a.call("long")];
    await Promise.all([brief.started(), long.started()]);
    await dying.kill();
    expect((await outcomes[0]).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    expect(await moveTo(b)).toBe(true);
    long.runs[0].finish("kept");
    expect((await outcomes[1]).output).toBe("kept");
  });

  test("its calls are kept where they have a turn, and stopped where they have none or are cancelled", async () => {
    const { a, b, spawn, host, keys } = await startTwo();
    const dying = await spawn();
    const tools = ["finished", "running", "unwanted", "turnless"].map((name) => heldTool(name));
    const { listener, settled } = await host(b, { tools: tools.map(({ tool }) => tool), watch: true });
    for (const { tool } of tools) void dying.call(tool.name, {}, tool.name === "turnless" ? {} : { turnId: tool.name });
    const [finished, running, unwanted, turnless] = await Promise.all(tools.map(({ started }) => started()));
    await dying.kill();
    finished.finish("before anyone knew");
    await aborted(turnless);
    await until(async () => expect(await keys("*:replies:*")).toHaveLength(1));
    await until(() =>
      expect(listener.calls.map(({ name }) => name).sort()).toEqual(["finished", "running", "unwanted"]),
    );
    expect(await a.server.unfinishedTurns()).toHaveLength(3);

    expect((await a.call("finished", {}, { turnId: "finished" })).output).toBe("before anyone knew");
    const joined = a.call("running", {}, { turnId: "running" });
    running.finish("joined");
    expect((await joined).output).toBe("joined");
    expect(unwanted.context.signal.aborted).toBe(false);
    await a.conversation.cancel();
    await aborted(unwanted);
    for (const run of [unwanted, turnless]) run.fail(new Error("aborted"));
    await settled();
    expect(tools.map(({ runs }) => runs.length)).toEqual([1, 1, 1, 1]);
  });
});
