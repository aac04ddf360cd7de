import fc from "fast-check";
import { defineTool } from "toolferry/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { SeenTickets } from "../../client/seen-tickets.js";
import { Session } from "../../client/session.js";
import { CODECS, startServer, until } from "../support/pair.js";
import { startProxy } from "../support/tcp-proxy.js";

const CALLS = 5000;
const IN_FLIGHT = 25;
const SEED = Number(process.env.CHAOS_SEED ?? 20_240);

/** Low enough to fall inside the upgrade and the resume too, and for far more than 50 cuts. */
const MAX_OFFSET = { msgpack: 9000, json: 20_000 };

/** Runs the calls through a proxy that cuts every connection at a seeded byte. The handler counts its own runs. */
async function chaos(codec: string, calls: number) {
  const cut = fc.record({
    after: fc.noBias(fc.integer({ min: 1, max: MAX_OFFSET[codec] })),
    direction: fc.constantFrom("toServer", "toClient"),
    told: fc.constantFrom("both", "both", "both", "both", "client", "client", "server", "neither"),
  });
  const plans = fc.sample(cut, { seed: SEED, numRuns: 2000 });
  let raging = false;
  const { port, join, call, server } = await startServer({ resumeWindowMs: 60_000, heartbeatMs: 30 });
  const proxy = await startProxy(port, () => ({ cut: raging ? plans.shift() : undefined }));

  const runs = new Array(calls).fill(0);
  const run = ({ n }) => {
    runs[n]++;
    return n % 3 === 0 ? new Promise((resolve) => setTimeout(resolve, n % 7, `result ${n}`)) : `result ${n}`;
  };
  const options = { url: proxy.url, codec, reconnect: { minDelayMs: 1, maxDelayMs: 20 }, connectTimeoutMs: 500 };
  const client = await until(() => join(options));
  await client.listen("c1", { tools: [defineTool({ name: "charge", input: { type: "object" }, run })] });

  raging = true;
  proxy.cut();
  const missing = [];
  let started = 0;
  const work = async () => {
    for (let n = started++; n < calls; n = started++)
      if ((await call("charge", { n })).output !== `result ${n}`) missing.push(n);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
  raging = false;
  const notOnce = runs.flatMap((count, n) => (count === 1 ? [] : [{ n, count }]));
  return { missing, notOnce, cuts: proxy.cuts.slice(1), client, server };
}

function check({ missing, notOnce }) {
  expect(notOnce, "calls that did not run exactly once").toEqual([]);
  expect(missing, "results that did not arrive").toEqual([]);
}

test.each(CODECS)("5,000 writes in %s across cuts at random bytes: every result, and no second run", async (codec) => {
  const { cuts, client, server, ...result } = await chaos(codec, CALLS);
  check(result);
  expect(cuts.length).toBeGreaterThanOrEqual(50);
  expect(new Set(cuts)).toEqual(new Set(["both", "client", "server", "neither"]));
  await until(() => {
    expect(client.stats()).toEqual({ listeners: 1, openCalls: 0, unacknowledgedMessages: 0 });
    expect(server.stats()).toEqual({ connections: 1, listeners: 1, pendingCalls: 0, earlyReplies: 0 });
  });
  const tickets = [...server.parts.transport.sessions.values()].flatMap(({ listeners }) => [...listeners.values()]);
  expect(tickets.map(({ deliveries }) => deliveries.size)).toEqual([0]);
});

/** Makes the client forget its calls whenever it loses a socket. */
function disableLedger() {
  const { reconcile } = Session.prototype;
  vi.spyOn(Session.prototype, "reconcile").mockImplementation(function (...args) {
    this.ledger.clear();
    reconcile.apply(this, args);
  });
  onTestFinished(() => void vi.restoreAllMocks());
}

test("the same test fails with the ledger and its ticket marks disabled, because calls run twice", async () => {
  disableLedger();
  vi.spyOn(SeenTickets.prototype, "admit").mockReturnValue(true);
  const result = await chaos("msgpack", 1000);
  expect(() => check(result)).toThrow("calls that did not run exactly once");
  expect(result.notOnce.filter(({ count }) => count < 2)).toEqual([]);
});

test("with only the ticket marks left, results are lost but still nothing runs twice", async () => {
  disableLedger();
  const result = await chaos("msgpack", 1000);
  expect(() => check(result)).toThrow("results that did not arrive");
});
