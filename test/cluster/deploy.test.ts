import { connect } from "toolferry/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { probe } from "../support/approvals.js";
import { openssl } from "../support/certificates.js";
import { collect } from "../support/held-tool.js";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { nginx, startDocumentedNginx } from "./nginx.js";
import { startCluster, startTwo, upTo } from "./start-cluster.js";

describe.skipIf(!redisServer || !nginx || !openssl)("three nodes behind the manual's nginx", () => {
  /** Clients that each talk with one agent, in numbered messages both ways, until `stop()`. */
  async function begin() {
    const { agent, spawn } = await startCluster({ secret: "s".repeat(32) });
    const { server } = agent();
    const nodes = await Promise.all(upTo(3).map(() => spawn({ heartbeatMs: 15_000 })));
    const { url, ca, errors } = await startDocumentedNginx(nodes.map(({ port }) => port));
    const talks = await Promise.all(
      upTo(9).map(async (n) => {
        const conversation = server.conversation(`c${n}`);
        const heard = collect(conversation, "message");
        await conversation.listeners();
        const token = await server.issueToken({ subject: `u${n}`, conversations: [`c${n}`] });
        const client = await connect({
          url,
          token,
          socketOptions: { ca },
          reconnect: { minDelayMs: 10, maxDelayMs: 100 },
        });
        onTestFinished(() => client.close());
        const { tool, runs } = probe("edit");
        const listener = await client.listen(`c${n}`, { tools: [tool] });
        const [told, gaps, states] = [collect(listener, "message"), collect(listener, "gap"), collect(client, "state")];
        return { conversation, client, listener, runs, told, gaps, states, heard: () => heard.map(({ data }) => data) };
      }),
    );
    let sent = 0;
    const timer = setInterval(() => {
      for (const { conversation, listener } of talks) void Promise.all([conversation.send(sent), listener.send(sent)]);
      sent++;
    }, 4);
    onTestFinished(() => clearInterval(timer));
    /** Waits until messages that are sent from now on have arrived everywhere. */
    const flowing = async (from = sent) => {
      for (const { heard, told } of talks) {
        await until(() => expect(Math.min(heard().at(-1), told.at(-1))).toBeGreaterThanOrEqual(from));
      }
    };
    const stop = async () => {
      clearInterval(timer);
      await flowing(sent - 1);
      return upTo(sent);
    };
    const replace = async (n: number) => {
      nodes[n] = await spawn({ heartbeatMs: 15_000, port: nodes[n].port });
    };
    await flowing();
    return { nodes, talks, errors, flowing, stop, replace };
  }

  test("a rolling restart keeps every client, call and message", { timeout: 120_000 }, async () => {
    const { nodes, talks, errors, flowing, stop, replace } = await begin();
    const outcomes = [];
    for (const n of [0, 1, 2, 0, 1, 2]) {
      nodes[n].close();
      const id = `call_${outcomes.length}`;
      outcomes.push(...talks.map(({ conversation }) => conversation.dispatch({ id, name: "edit" })));
      expect(await nodes[n].exited).toEqual([0, null]);
      await flowing();
      await replace(n);
    }
    const all = await stop();
    expect((await Promise.all(outcomes)).filter(({ ok }) => !ok)).toEqual([]);
    for (const { heard, told, gaps, runs, states } of talks) {
      expect([heard(), told, gaps, runs.length]).toEqual([all, all, [], 6]);
      expect(new Set(states.flatMap(({ resumed }) => resumed ?? []))).toEqual(new Set([true]));
    }
    expect(errors()).not.toContain("no live upstreams");
  });

  test("after kill -9, no message is lost without a gap, and none comes twice", { timeout: 120_000 }, async () => {
    const { nodes, talks, flowing, stop } = await begin();
    await nodes[0].kill();
    await flowing();
    const all = await stop();
    for (const { heard, told, gaps } of talks) {
      for (const [direction, got] of Object.entries({ outgoing: heard(), incoming: told })) {
        const expected = gaps.some((gap) => gap.direction === direction) ? all.filter((n) => got.includes(n)) : all;
        expect(got).toEqual(expected);
      }
    }
    expect(talks.some(({ gaps }) => gaps.length > 0)).toBe(true);
  });
});

describe.skipIf(!redisServer)("a node that ends", () => {
  test("has not acknowledged a message that it could not pass on", async () => {
    const { a, b, spawn, host, redis } = await startTwo();
    const dying = await spawn({ heartbeatMs: 15_000 });
    const { client, listener, gaps, moveTo } = await host(dying);
    const other = await client.listen("c2", {});
    await a.sees(true);
    redis.freeze();
    await listener.send("stuck");
    // Closing a listener waits for a Pong, which would carry the acknowledgement.
    await other.close();
    expect(client.stats().unacknowledgedMessages).toBe(1);
    await dying.kill();
    redis.thaw();
    expect(await moveTo(b)).toBe(true);
    expect(gaps).toContainEqual({ direction: "outgoing" });
  });

  test("leaves a gap where another, which held messages for its client, has closed too", async () => {
    const { a, b, node, host } = await startTwo();
    const { leave, moveTo, gaps, messages } = await host(b);
    leave();
    await b.server.close();
    await a.sees(false);
    await a.conversation.send("held");
    await a.server.close();
    expect(await moveTo(await node())).toBe(true);
    expect([messages, gaps]).toEqual([[], [{ direction: "incoming" }]]);
  });
});
