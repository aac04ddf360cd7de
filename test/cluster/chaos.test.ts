import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { connect, defineTool } from "toolferry/client";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/pair.js";
import { redisServer } from "../support/redis.js";
import { startBalancer } from "./balancer.js";
import { startCluster, upTo } from "./start-cluster.js";

const SEED = Number(process.env.CHAOS_SEED ?? 20_240);
const [NODES, CLIENTS, CALLS, WAVES] = [3, 20, 2000, 10];
/** These clients are kept out beyond their window, so that there are failures whose `ran` can be checked. */
const STRANDED = [0, 1];
const OPTIONS = { resumeWindowMs: 10_000, heartbeatMs: 1500 };

/** The seed fixes the faults and their places among the calls. How processes interleave is left to the system. */
function seeded() {
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: 20_000 });
  const stream = (start: number) => (below: number) => numbers[start++ % numbers.length] % below;
  return { plan: stream(0), chance: stream(10_000) };
}

test.skipIf(!redisServer)(
  `nodes are killed and Redis connections cut (seed ${SEED})`,
  { timeout: 240_000 },
  async () => {
    const { plan, chance } = seeded();
    const folder = mkdtempSync(join(tmpdir(), "toolferry-chaos-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const file = join(folder, "runs");
    const { redis, spawn, agent } = await startCluster(OPTIONS);
    const nodes = await Promise.all(upTo(NODES).map(() => spawn()));
    const counts = { kills: 0, cuts: 0, resumes: 0, repeats: 0 };

    const clients = await Promise.all(
      upTo(CLIENTS).map(async (index) => {
        // Like a real one, it goes on sending connections to a node that has just died.
        const balancer = await startBalancer(() => (state.keptOut ? undefined : nodes[chance(NODES)].port));
        const state = { keptOut: false, resumedAlways: true, connected: true };
        const client = await connect({ url: balancer.url, reconnect: { minDelayMs: 20, maxDelayMs: 200 } });
        onTestFinished(() => client.close());
        client.on("state", (event) => {
          state.connected = event.state === "connected";
          if (!state.connected) return;
          if (event.resumed) counts.resumes++;
          else state.resumedAlways = false;
        });
        const run = async ({ n, ms, strand }) => {
          appendFileSync(file, `${n}\n`);
          if (strand) {
            state.keptOut = true;
            balancer.cut();
          }
          return sleep(ms, n);
        };
        await client.listen(`c${index}`, { tools: [defineTool({ name: "pay", input: { type: "object" }, run })] });
        return Object.assign(state, { client, cut: balancer.cut });
      }),
    );

    /** An agent whose node dies makes the same call on another. */
    const dispatch = async (n: number, args: object) => {
      const call = { id: `call_${n}`, name: "pay", args };
      for (let at = chance(NODES); ; at++) {
        const node = nodes[at % NODES];
        const outcome = await node.dispatch(`c${n % CLIENTS}`, call, { turnId: `turn_${n}` });
        if (outcome) return outcome;
        counts.repeats++;
        await sleep(10);
      }
    };
    const replace = async (at: number) => {
      await nodes[at].kill();
      counts.kills++;
      nodes[at] = await spawn();
    };
    // One at a time, or a cut would take the next one's own connection.
    let cutting = Promise.resolve(0);
    const cutRedis = () => (cutting = cutting.then(redis.cutConnections).then(() => counts.cuts++));

    const outcomes = [];
    const size = CALLS / WAVES;
    for (const wave of upTo(WAVES)) {
      const [victim, killAt] = [plan(NODES), 20 + plan(size / 2)];
      // Sometimes a second node dies while it is taking the first one's clients over.
      const secondAt = plan(3) === 0 ? killAt + plan(60) : -1;
      const [cutsAt, faults] = [upTo(3).map(() => plan(size)), []];
      for (const i of upTo(size)) {
        const n = wave * size + i;
        const strand = wave === WAVES / 2 && STRANDED.includes(i);
        outcomes.push(dispatch(n, { n, ms: plan(10) === 0 ? plan(3000) : plan(100), strand }));
        if (i === killAt) faults.push(replace(victim));
        if (i === secondAt) faults.push(replace((victim + 1) % NODES));
        if (cutsAt.includes(i)) faults.push(cutRedis());
        if (plan(50) === 0) clients[plan(CLIENTS)].cut();
        await sleep(plan(10));
      }
      await Promise.all(faults);
    }
    const results = await Promise.all(outcomes);
    for (const client of clients) client.keptOut = false;
    // Whatever was going to run late has run once every client is back, and holds nothing.
    await until(() => {
      for (const { client, connected } of clients) expect([connected, client.stats().openCalls]).toEqual([true, 0]);
    });

    const runs = Array(CALLS).fill(0);
    for (const line of readFileSync(file, "utf8").trim().split("\n")) runs[Number(line)]++;
    const calls = results.map(({ ok, output, error }, n) => ({ n, ok, output, error, runs: runs[n] }));
    const ran = (word: string) => calls.filter(({ error }) => error?.ran === word);
    const ok = calls.filter((call) => call.ok);
    console.info({ seed: SEED, ...counts, ok: ok.length, no: ran("no").length, maybe: ran("maybe").length });

    expect(calls.filter((call) => call.runs > 1)).toEqual([]);
    expect(upTo(CLIENTS).filter((index) => !clients[index].resumedAlways)).toEqual(STRANDED);
    expect(calls.filter((call) => !call.ok && clients[call.n % CLIENTS].resumedAlways)).toEqual([]);
    expect(ok.filter((call) => call.runs !== 1 || call.output !== call.n)).toEqual([]);
    expect([ran("no").filter((call) => call.runs > 0), ran("yes").filter((call) => call.runs === 0)]).toEqual([[], []]);
    expect(Math.min(ran("no").length, ran("maybe").length, counts.resumes, counts.repeats)).toBeGreaterThan(0);
    expect(await agent().server.unfinishedTurns()).toEqual([]);
  },
);
