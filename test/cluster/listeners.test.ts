import { describe, expect, test } from "vitest";
import { probe } from "../support/approvals.js";
import { answering, collect, heldTool } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startTwo } from "./start-cluster.js";

describe.skipIf(!redisServer)("listeners on several nodes", () => {
  test("writes stay with their named listener for every node, until rerouted", async () => {
    const { a, b, node, agent, host } = await startTwo();
    const c = await node();
    const laptop = await host(b, { tools: [answering("edit", "laptop")], name: "laptop" });
    await host(c, { tools: [answering("edit", "desk")], name: "desk" });
    expect((await a.call("edit")).output).toBe("laptop");
    expect((await c.call("edit")).output).toBe("laptop");
    expect((await a.call("edit", {}, { listener: "desk" })).output).toBe("desk");
    await laptop.client.close();
    for (const each of [a, b, c, agent()]) {
      await each.sees(true);
      expect((await each.call("edit")).error.message).toContain('runs on "laptop"');
    }
    await a.conversation.reroute("desk");
    for (const each of [a, b, c]) await until(async () => expect((await each.call("edit")).output).toBe("desk"));
  });

  test("a listener takes the place of its namesake on another node", async () => {
    const { a, b, node, host } = await startTwo();
    const [read, edit] = [heldTool("read", { effect: "read" }), heldTool("edit")];
    const old = await host(b, { tools: [read.tool, edit.tool], name: "laptop" });
    const closes = collect(old.listener, "close");
    const outcomes = [a.call("read"), a.call("edit")];
    await Promise.all([read.started(), edit.started()]);
    await host(await node(), {
      tools: [answering("read", "new", { effect: "read" }), probe("edit").tool],
      name: "laptop",
    });
    expect((await outcomes[1]).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    await until(() => expect(closes).toMatchObject([{ error: { code: "replaced" } }]));
    await Promise.all([a.sees(true), b.sees(true), outcomes[0]]);
    expect((await b.call("edit")).output).toBe("done");
  });

  test("a watcher that joins late on a third node sees a call's life, and who is away", async () => {
    const { a, b, node, host } = await startTwo();
    const { tool, started } = heldTool("build");
    const laptop = await host(b, { tools: [tool], name: "laptop" });
    const outcome = a.call("build", { target: "all" });
    const run = await started();
    const { listener } = await host(await node(), { watch: true });
    const open = { name: "build", state: "running", args: { target: "all" }, executor: { name: "laptop" } };
    await until(() => expect(listener.calls).toMatchObject([open]));
    const updates = collect(listener, "call");
    run.context.progress("half");
    run.finish("built");
    await outcome;
    await until(() => expect(updates.slice(-2)).toMatchObject([{ progress: "half" }, { outcome: { ok: true } }]));
    expect(listener.calls).toEqual([]);
    laptop.leave();
    await until(() => expect(listener.peers).toMatchObject([{ name: "laptop", connected: false }, {}]));
  });

  test("a server's handlers get each event once in the cluster, and a conversation's get it everywhere", async () => {
    const { a, b, host } = await startTwo();
    const names = ["listenerJoined", "message", "callFinished", "listenerLeft"];
    const seen = [a.server, b.server, a.conversation, b.conversation].map((emitter) => {
      const events = [];
      for (const name of names) emitter.on(name, () => events.push(name));
      return events;
    });
    await a.sees();
    const { client, listener } = await host(b, { tools: [probe("edit").tool] });
    await listener.send("hi");
    await a.call("edit");
    await client.close();
    await a.sees();
    const ofClients = ["listenerJoined", "message", "listenerLeft"];
    expect(seen).toEqual([["callFinished"], ofClients, names, ofClients]);
  });

  test("a revocation closes connections everywhere, and binds nodes that start later", async () => {
    const { a, b, node, host } = await startTwo({ secret: "s".repeat(32) });
    const token = await a.server.issueToken({ subject: "ada", conversations: "*" });
    const { tool, started } = heldTool("work");
    const { client } = await host(b, { tools: [tool] }, { token });
    const states = collect(client, "state");
    const outcome = a.call("work");
    await started();
    await a.server.revoke({ subject: "ada" });
    expect((await outcome).error).toMatchObject({ code: "disconnected", ran: "maybe" });
    await until(() => expect(states).toMatchObject([{ state: "closed", error: { code: "revoked" } }]));
    await expect(host(await node(), {}, { token })).rejects.toMatchObject({ code: "revoked" });
  });
});
