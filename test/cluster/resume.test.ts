import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { aborted, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { RawClient } from "../support/raw-client.js";
import { redisServer } from "../support/redis.js";
import { startCluster, startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer)("resuming on another live node", () => {
  test.each([
    ["between two other nodes", "b", "c"],
    ["to the dispatcher", "b", "a"],
    ["from the dispatcher", "a", "b"],
    ["to the same node", "b", "b"],
  ])("%s: running, finished, new and cancelled calls end rightly", async (_, from, to) => {
    const { node, host } = await startCluster();
    const nodes = { a: await node(), b: await node(), c: await node() };
    const [{ a }, { tool, runs, started }, controller] = [nodes, heldTool("work"), new AbortController()];
    const { leave, moveTo, settled, listener } = await host(nodes[from], { tools: [tool] });
    const updates = [];
    const outcomes = [{ onProgress: (update) => updates.push(update) }, {}, { signal: controller.signal }].map(
      (options, n) => a.call("work", { n }, { ...options, turnId: `turn_${n}` }),
    );
    await started(3);
    const [running, finished, cancelled] = upTo(3).map((n) => runs.find(({ args }) => args.n === n));
    leave();
    await a.sees(false);
    finished.finish("finished");
    controller.abort();
    outcomes.push(a.call("work"));

    expect(await moveTo(nodes[to])).toBe(true);
    (await started(4)).finish("new");
    await aborted(cancelled);
    cancelled.fail(new Error("aborted"));
    running.context.progress("still here");
    running.finish("running");
    const results = (await Promise.all(outcomes)).map(({ output, error }) => output ?? error.code);
    expect([results, updates, runs.length]).toEqual([["running", "finished", "cancelled", "new"], ["still here"], 4]);
    await settled();
    for (const { conversation } of Object.values(nodes))
      await until(async () =>
        expect(await conversation.listeners()).toMatchObject([{ id: listener.id, connected: true }]),
      );
  });

  test("a socket that is still open is fenced out, and a wrong secret or subject takes nothing", async () => {
    const { a, b, node, raw } = await startTwo({ secret: "s".repeat(32) });
    const c = await node();
    const hello = async (subject: string, resume?: object) => ({
      token: await a.server.issueToken({ subject, conversations: "*" }),
      features: ["resume"],
      resume,
    });
    const old = await raw(b, await hello("ada"));
    await old.listen("c1");
    const resume = { clientId: old.welcome.clientId, secret: old.welcome.resume.secret };
    const resumes = async (...args: [string, object]) => (await raw(c, await hello(...args))).welcome.resume.resumed;
    expect([await resumes("bob", resume), await resumes("ada", { ...resume, secret: "wrong" })]).toEqual([
      false,
      false,
    ]);
    expect(await old.sync()).toEqual([]);
    expect(await resumes("ada", resume)).toBe(true);
    expect((await old.closed).reason).toContain("another server");
  });

  test("attempts that overlap on several nodes may be dropped, but are never told that the session is gone", async () => {
    const { b, node, raw } = await startTwo();
    const nodes = [b, await node(), await node()];
    const first = await raw(b, { features: ["resume"] });
    await first.listen("c1");
    const resume = { clientId: first.welcome.clientId, secret: first.welcome.resume.secret };
    const attempt = async ({ url }, delayMs: number) => {
      const client = await RawClient.open(url);
      setTimeout(() => client.send({ type: "Hello", features: ["resume"], resume }), delayMs);
      await Promise.race([client.closed, once(client.socket, "message")]);
      await client.close();
      return client.inbox.find(({ type }) => type === "Welcome")?.resume.resumed;
    };
    for (const round of upTo(12)) {
      const answers = await Promise.all(upTo(3).map((i) => attempt(nodes[(round + i) % 3], (i * round) / 3)));
      expect(answers).not.toContain(false);
    }
    expect(await until(async () => (await attempt(b, 0)) ?? expect.fail("dropped"))).toBe(true);
    await b.sees(false);
  });

  test("a client that stays away fails its calls, each with the truth", async () => {
    const { a, b, host } = await startTwo({ resumeWindowMs: 1500 });
    const { tool, started } = heldTool("work");
    const { leave, moveTo } = await host(b, { tools: [tool] });
    const sent = a.call("work");
    await started();
    leave();
    await until(async () => expect((await a.conversation.listeners())[0]?.connected).not.toBe(true));
    expect((await a.call("work")).error.ran).toBe("no");
    expect((await sent).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    expect(await moveTo(b)).toBe(false);
  });

  test("a rolling deploy replaces every node under load, and each call runs once", async () => {
    const { node, host } = await startCluster();
    const nodes = [await node(), await node()];
    const { tool, runs } = probe("pay");
    const { moveTo } = await host(nodes[0], { tools: [tool] });
    let [deploying, calls] = [true, 0];
    const work = async () => {
      while (deploying) {
        const n = calls++;
        await until(async () => expect((await nodes[n % 2].call("pay", { n }, { turnId: `${n}` })).ok).toBe(true));
      }
    };
    const working = Promise.all(upTo(8).map(work));
    for (const i of [0, 1, 0, 1]) {
      const old = nodes[i];
      nodes[i] = await node();
      await old.server.close({ drainMs: i * 1000 });
      expect(await moveTo(nodes[1 - i])).toBe(true);
    }
    deploying = false;
    await working;
    expect(runs.map(({ n }) => n).sort((x, y) => x - y)).toEqual(upTo(calls));
  });
});
