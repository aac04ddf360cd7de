import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPeer, startRedis } from "./processes.js";
import { median, printTable, ratios, target, whole } from "./report.js";
import type { Flood, Sender, TenantMethods, ValueName } from "./tenant-peer.js";

const VALUES: ValueName[] = ["300,000 rows", "500,000 keys", "1,900,000 numbers", "16 MB of text"];
const SENDERS: Sender[] = ["msgpack", "json", "plain msgpack"];
const FLOODS: [Flood, number][] = [
  ["messages", 1],
  ["messages", 50],
  ["large messages", 1],
  ["setTools", 1],
  ["setTools", 50],
  ["rows", 1],
  ["rows", 4],
];
/** Each round moves tens of megabytes. */
const MOST_ROUNDS = 5;
const FLOOD_MS = 5000;

type TenantPeer = ReturnType<typeof startPeer<TenantMethods>>;
const startTenantPeer = (): TenantPeer => startPeer<TenantMethods>("tenant-peer.js");

/** Runs `measure` with a new production server on an empty store. Without `redis-server`, Redis is left out. */
async function withServer(store: string, measure: (server: TenantPeer, url: string) => Promise<void>): Promise<void> {
  const redis = store === "Redis" ? await startRedis() : undefined;
  if (store === "Redis" && !redis) return console.log("Redis is left out: redis-server is not on the PATH.");
  const folder = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
  const server = startTenantPeer();
  try {
    await measure(server, await server.call("serve", store === "SQLite" ? join(folder, "calls.db") : redis?.url));
  } finally {
    await server.stop();
    redis?.stop();
    rmSync(folder, { recursive: true });
  }
}

async function values(rounds: number): Promise<void> {
  const cases = VALUES.flatMap((value) => SENDERS.map((sender) => [value, sender] as const));
  const rows: string[][] = [];
  for (const store of ["memory", "SQLite", "Redis"]) {
    await withServer(store, async (server, url) => {
      for (const [value, sender] of [...cases, ["1,900,000 keys, refused", "plain msgpack"] as const]) {
        const clients = startTenantPeer();
        const conversation = `c${rows.length}`;
        await clients.call("offer", url, conversation, value, sender);
        const cost = await server.call("cost", conversation, value, Math.min(rounds, MOST_ROUNDS));
        await clients.stop();
        const expected = value.endsWith("refused") ? "too_large" : "ok";
        if (cost.codes.some((code) => code !== expected)) throw new Error(`${value} gave ${cost.codes.join(", ")}.`);
        const ratio = ratios(cost.callMs, cost.parseMs);
        const figures = [cost.parseMs, cost.callMs, cost.stallMs].map((samples) => whole(median(samples)));
        rows.push([value, sender, store, ...figures, median(ratio).toFixed(2)]);
        target(`${value}, ${sender}, ${store}`, ratio, "× JSON.parse", "≤", 2);
      }
    });
  }
  printTable(
    "A production server's CPU time for one large result, from socket to outcome",
    ["Result", "Sent as", "Store", "JSON.parse, ms", "Call, ms", "Longest stall, CPU ms", "Ratio"],
    rows,
  );
}

async function tenants(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const store of ["memory", "Redis"]) {
    for (const [flood, connections] of [[undefined, 0] as const, ...FLOODS]) {
      await withServer(store, async (server, url) => {
        const [quiet, loud] = [startTenantPeer(), startTenantPeer()];
        await quiet.call("offer", url, "quiet", undefined, "msgpack");
        await server.call("quietCalls", 500, 0);
        if (flood) await loud.call("flood", url, flood, connections);
        const seen = await server.call("quietCalls", FLOOD_MS, flood === "rows" ? connections : 0);
        await Promise.all([quiet.stop(), loud.stop()]);
        const beside = flood ? `${flood === "rows" ? "300,000 rows" : flood} from ${connections}` : "nobody";
        const figures = [seen.p50, seen.p99, seen.cpuP99, seen.stallMs, seen.loudPerSecond].map((figure) =>
          figure.toFixed(1),
        );
        rows.push([beside, store, ...figures, seen.failed, seen.loudFailed]);
        if (!flood) return;
        if (flood !== "rows") target(`Quiet p99 beside ${beside}, ${store}`, seen.p99, " ms", "≤", 50);
        target(`Quiet failures beside ${beside}, ${store}`, seen.failed, "", "≤", 0);
      });
    }
  }
  printTable(
    "A quiet subject's calls beside a loud subject with this many connections",
    [
      "Beside",
      "Store",
      "p50, ms",
      "p99, ms",
      "p99 of the server's CPU time meanwhile, ms",
      "Longest stall, CPU ms",
      "Loud, a second",
      "Failed",
      "Loud failed",
    ],
    rows,
  );
}

export const tenantMeasures = { values, tenants };
