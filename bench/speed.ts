import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Setup } from "./contender.js";
import type { ContenderName, Load } from "./peer.js";
import { startPair, startRedis } from "./processes.js";
import { printTable, ratios, type Samples, spread, target } from "./report.js";

const WARM_UP_MS = 3000;
/** V8 optimises code by how often it has run, and on a busy machine `WARM_UP_MS` alone is too few calls for that. */
const FIRST_CALLS = { calls: 20_000, ms: 15_000 };
/** Short, so that the contenders of one round meet a shared machine in the same state. */
const ROUND_MS = 400;
/** Not measured: the contender before may still be collecting garbage, and this one has been asleep. */
const LEAD_IN_MS = 200;

type Entrants = Record<string, { name: ContenderName } & Omit<Setup, "port" | "connections">>;
type Results = Record<string, Samples>;

const entrants = (...names: ContenderName[]): Entrants => Object.fromEntries(names.map((name) => [name, { name }]));
const ALL = entrants("toolferry", "bare", "birpc", "socket.io", "MCP");
/** JSON alone cannot carry bytes. */
const WITH_BYTES = entrants("toolferry", "socket.io", "MCP");

const PRODUCTION = { name: "toolferry", production: true } as const;

/** What has been measured, for the chart. */
export const panels: { title: string; bars: Results }[] = [];

/** All entrants are started and warmed up, and then take turns, in another order each round. */
async function race(
  title: string,
  field: Entrants,
  load: Omit<Load, "ms">,
  rounds: number,
): Promise<(ours: string, theirs: string) => Samples> {
  const pairs = [];
  const results: Results = {};
  for (const [label, { name, ...setup }] of Object.entries(field)) {
    const pair = await startPair(name, { connections: load.connections, ...setup });
    if (!load.size) await pair.caller.call("load", { ...load, ...FIRST_CALLS });
    await pair.caller.call("load", { ...load, ms: WARM_UP_MS });
    results[label] = [];
    pairs.push({ label, pair });
  }
  for (let round = 0; round < rounds; round++) {
    const first = round % pairs.length;
    const order = [...pairs.slice(first), ...pairs.slice(0, first)];
    for (const { label, pair } of round % 2 ? order.reverse() : order) {
      await pair.caller.call("load", { ...load, ms: LEAD_IN_MS });
      const { perSecond, medianUs } = await pair.caller.call("load", { ...load, ms: ROUND_MS });
      results[label]?.push(title.includes("µs") ? medianUs : perSecond);
    }
  }
  await Promise.all(pairs.map(({ pair }) => pair.stop()));
  printTable(
    title,
    ["Contender", "Median (middle half)"],
    Object.entries(results).map(([label, samples]) => [label, spread(samples)]),
  );
  panels.push({ title, bars: results });
  return (ours, theirs) => ratios(results[ours] ?? [], results[theirs] ?? []);
}

export const speedMeasures: Record<string, (rounds: number) => Promise<void>> = {
  async production(rounds) {
    const field = { toolferry: PRODUCTION, ...entrants("bare", "socket.io", "MCP") };
    const busy = await race(
      "A production server, 64 in flight, calls/s",
      field,
      { connections: 1, inFlight: 64 },
      rounds,
    );
    panels.unshift(...panels.splice(-1));
    target("Production, 64 in flight, against bare", busy("toolferry", "bare"), "×", "≥", 0.7);
    target("Production, 64 in flight, against socket.io", busy("toolferry", "socket.io"), "×", "≥", 1);
    const lone = await race(
      "A production server, 1 in flight, median latency in µs (less is better)",
      field,
      { connections: 1, inFlight: 1 },
      rounds,
    );
    target("Production, latency, against bare", lone("toolferry", "bare"), "×", "≤", 2);
  },
  async throughput(rounds) {
    const times = await race(
      "Default options, 64 in flight on one connection, calls/s",
      { ...ALL, ...entrants("toolferry 0.1.0") },
      { connections: 1, inFlight: 64 },
      rounds,
    );
    for (const [other, least] of [
      ["toolferry 0.1.0", 1],
      ["bare", 2],
      ["socket.io", 2],
      ["MCP", 40],
    ] as const) {
      target(`64 in flight, against ${other}`, times("toolferry", other), "×", "≥", least);
    }
  },
  async latency(rounds) {
    const times = await race(
      "1 in flight, median latency in µs (less is better)",
      ALL,
      { connections: 1, inFlight: 1 },
      rounds,
    );
    target("Latency, against bare", times("toolferry", "bare"), "×", "≤", 1.25);
    target("Latency, against socket.io", times("toolferry", "socket.io"), "×", "≤", 1);
  },
  async connections(rounds) {
    const times = await race(
      "200 connections, 1 in flight each, calls/s",
      ALL,
      { connections: 200, inFlight: 1 },
      rounds,
    );
    target("200 connections, against bare", times("toolferry", "bare"), "×", "≥", 0.9);
    target("200 connections, against socket.io", times("toolferry", "socket.io"), "×", "≥", 1.5);
  },
  async large(rounds) {
    const text = await race(
      "64 KiB text result, 4 in flight, calls/s",
      ALL,
      { connections: 1, inFlight: 4, size: "text" },
      rounds,
    );
    target("64 KiB text, against socket.io", text("toolferry", "socket.io"), "×", "≥", 1);
    const bytes = await race(
      "1 MiB binary result, 4 in flight, calls/s",
      WITH_BYTES,
      { connections: 1, inFlight: 4, size: "binary" },
      rounds,
    );
    target("1 MiB binary, against socket.io", bytes("toolferry", "socket.io"), "×", "≥", 1);
    // Large buffers bring on major collections, whose cost depends on all that the process holds.
    const loaded = await race(
      "1 MiB binary result, with 40 MiB of the application's own objects on the server, calls/s",
      { toolferry: { name: "toolferry", heapMiB: 40 }, "socket.io": { name: "socket.io", heapMiB: 40 } },
      { connections: 1, inFlight: 4, size: "binary" },
      rounds,
    );
    panels.pop();
    target("1 MiB binary beside 40 MiB of objects, against socket.io", loaded("toolferry", "socket.io"), "×", "≥", 1);
  },
  async state(rounds) {
    const folder = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
    const field: Entrants = {
      "no state": { name: "toolferry", production: true },
      diskState: { name: "toolferry", production: true, state: folder },
    };
    await race("A client's state, 1 in flight, median latency in µs", field, { connections: 1, inFlight: 1 }, rounds);
    await race("A client's state, 64 in flight, calls/s", field, { connections: 1, inFlight: 64 }, rounds);
    panels.splice(-2);
    rmSync(folder, { recursive: true });
  },
  async stores(rounds) {
    const folder = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
    const redis = await startRedis();
    if (!redis) console.log("\nredis-server is not on the PATH, so the Redis store is not measured.");
    const field: Entrants = {
      memory: PRODUCTION,
      SQLite: { ...PRODUCTION, store: join(folder, "bench.db") },
      ...(redis && {
        Redis: { ...PRODUCTION, store: redis.url },
        "Redis, across two nodes": { ...PRODUCTION, store: redis.url, twoNodes: true },
      }),
      ...entrants("bare", "MCP"),
    };
    const times = await race(
      "A production server on each store, 64 in flight, calls/s",
      field,
      { connections: 1, inFlight: 64 },
      rounds,
    );
    panels.pop();
    target("Production with SQLite, against bare", times("SQLite", "bare"), "×", "≥", 0.3);
    if (redis) {
      target("Production with Redis, against bare", times("Redis", "bare"), "×", "≥", 0.2);
      target(
        "Production with Redis across two nodes, against MCP",
        times("Redis, across two nodes", "MCP"),
        "×",
        "≥",
        5,
      );
    }
    redis?.stop();
    rmSync(folder, { recursive: true });
  },
};
