import { describe, expect, test } from "vitest";
import { person } from "../support/approvals.js";
import { aborted, answering, collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("a frozen node that wakes", () => {
  /** Resolves when the others take it for dead, which shows in the turn that it holds. */
  const givenUp = ({ server }) => until(async () => expect(await server.unfinishedTurns()).not.toEqual([]));

  test("gets the results that came meanwhile, and does not disturb a call that was taken over", async () => {
    const { a, b, spawn, host, keys } = await startTwo();
    const frozen = await spawn();
    const [done, taken, turnless] = [heldTool("done"), heldTool("taken"), heldTool("turnless")];
    const { settled } = await host(b, { tools: [done.tool, taken.tool, turnless.tool] });
    const outcomes = [
      frozen.call("done", {}, { turnId: "done" }),
      frozen.call("turnless"),
      frozen.call("taken", {}, { turnId: "taken" }),
    ];
    await Promise.all([done.started(), taken.started(), turnless.started()]);
    frozen.freeze();
    await aborted(turnless.runs[0]);
    turnless.runs[0].finish("stopped");
    done.runs[0].finish("meanwhile");
    await until(async () => expect(await keys("*:replies:*")).toHaveLength(1));
    const updates = [];
    outcomes.push(a.call("taken", {}, { turnId: "taken", onProgress: (update) => updates.push(update) }));
    await until(() => {
      taken.runs[0].context.progress("anyone?");
      expect(updates).not.toEqual([]);
    });

    frozen.thaw();
    await Promise.all(outcomes.slice(0, 2));
    taken.runs[0].finish("once");
    const outputs = (await Promise.all(outcomes)).map(({ output }) => output);
    expect([outputs, taken.runs.length]).toEqual([["meanwhile", "stopped", "once", "once"], 1]);
    await settled();
  });

  test("does not end, with its own timeout, a call that was taken over", async () => {
    const { a, b, spawn, host } = await startTwo();
    const frozen = await spawn();
    const { tool, started } = heldTool("work");
    await host(b, { tools: [tool] });
    const first = frozen.call("work", {}, { turnId: "turn", timeoutMs: 3000 });
    const run = await started();
    frozen.freeze();
    const states = collect(a.conversation, "callState");
    const second = a.call("work", {}, { turnId: "turn" });
    await until(() => expect(states.at(-1).state).toBe("running"));
    await a.conversation.tools();
    frozen.thaw();
    expect((await first).error).toMatchObject({ code: "timeout", ran: "maybe" });
    run.finish("in time");
    expect((await second).output).toBe("in time");
  });

  test("does not say that a call has not run, while another node may still get it approved", async () => {
    const { a, b, spawn, host } = await startTwo({ policy: { trust: "ask" } });
    const [frozen, someone, { tool, started }] = [await spawn({ approvalTimeoutMs: 3000 }), person(), heldTool("wipe")];
    await host(b, { tools: [tool] });
    await host(b, { approve: someone.approve });
    const first = frozen.call("wipe", {}, { turnId: "turn" });
    const { answer } = await someone.next();
    frozen.freeze();
    const states = collect(a.conversation, "callState");
    const second = a.call("wipe", {}, { turnId: "turn" });
    await until(() => expect(states.at(-1).state).toBe("waiting"));
    frozen.thaw();
    expect((await first).error.ran).toBe("maybe");
    answer(true);
    const run = await started();
    run.finish("wiped");
    expect([(await second).output, someone.asked.length]).toEqual(["wiped", 1]);
  });

  test("finds its client gone, reaches it where it is, and undoes no reroute or revocation", async () => {
    const { a, b, spawn, host } = await startTwo({ secret: "s".repeat(32) });
    const frozen = await spawn();
    const tokenOf = (subject: string) => a.server.issueToken({ subject, conversations: "*" });
    const [token, doomed, { tool, runs, started }] = [await tokenOf("ada"), await tokenOf("bob"), heldTool("work")];
    const laptop = await host(frozen, { tools: [tool, answering("edit", "laptop")], name: "laptop" }, { token });
    await host(b, { tools: [answering("edit", "desk")], name: "desk" }, { token });
    const outcome = frozen.call("work", {}, { turnId: "turn" });
    await started();
    frozen.freeze();
    await givenUp(a);
    expect(await laptop.moveTo(b)).toBe(true);
    await a.conversation.reroute("desk");
    await a.server.revoke({ subject: "bob" });

    frozen.thaw();
    await until(async () => expect(await a.server.unfinishedTurns()).toEqual([]));
    runs[0].finish("moved");
    expect((await outcome).output).toBe("moved");
    await until(async () => expect((await frozen.call("edit")).output).toBe("desk"));
    expect((await a.call("edit")).output).toBe("desk");
    await a.sees(true, true);
    await expect(host(frozen, {}, { token: doomed })).rejects.toMatchObject({ code: "revoked" });
  });
});
