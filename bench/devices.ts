import { tmpdir } from "node:os";
import { connect } from "toolferry/client";
import { osTools } from "toolferry/os";
import { type Conversation, createToolServer, type ToolServerOptions } from "toolferry/server";
import { cpuUs, openAll, sleep, until } from "./contender.js";
import type { IdleClients } from "./devices-peer.js";
import { freePort, startPeer } from "./processes.js";
import { printTable, ratios, spread, target, whole } from "./report.js";
import { startSlowProxy } from "./slow-proxy.js";

const MANY = 10_000;
/** So long that the work at both ends is a fraction of one round trip, and the time taken gives their number. */
const ROUND_TRIP_MS = 1000;

async function idleCost(clients: Pick<IdleClients, "kind" | "described">) {
  const [server, crowd, port] = [startPeer(), startPeer(), await freePort()];
  try {
    await server.call("serveIdleClients", port);
    const [before, cpuBefore] = [await server.call("memory"), await server.call("cpuUs")];
    await crowd.call("openIdleClients", { ...clients, port, count: MANY });
    const [cpuAfter, after] = [await server.call("cpuUs"), await server.call("memory")];
    const kibEach = (kind: "rss" | "heapUsed"): number => (after[kind] - before[kind]) / MANY / 1024;
    return { heap: kibEach("heapUsed"), rss: kibEach("rss"), cpuUs: (cpuAfter - cpuBefore) / MANY };
  } finally {
    await Promise.all([server.stop(), crowd.stop()]);
  }
}

async function standingBy(): Promise<void> {
  const rows = [];
  for (const described of [false, true]) {
    const [device, listener] = [
      await idleCost({ kind: "device", described }),
      await idleCost({ kind: "listener", described }),
    ];
    const suffix = described ? ", with info" : "";
    for (const [kind, { heap, rss, cpuUs }] of Object.entries({ device, listener }))
      rows.push([kind + suffix, heap.toFixed(2), rss.toFixed(1), whole(cpuUs)]);
    target(`Server heap for a device, against an idle listener${suffix}`, device.heap / listener.heap, "×", "≤", 1);
  }
  printTable(
    "10,000 idle clients, for each on the server",
    ["Client", "Heap, KiB", "RSS, KiB", "CPU to connect, µs"],
    rows,
  );
}

/** A server, and a device with the file and shell tools behind a link whose delay can be turned on. */
async function startDevice(options: ToolServerOptions) {
  const server = createToolServer(options);
  const link = { roundTripMs: 0, upBitsPerSecond: 1e10, downBitsPerSecond: 1e10 };
  const proxy = await startSlowProxy((await server.listen()).port, link);
  const client = await connect({ url: proxy.url, reconnect: { minDelayMs: 1, maxDelayMs: 1 } });
  const tools = osTools({ root: tmpdir() });
  await client.standBy({ name: "laptop", join: () => ({ tools }) });
  return {
    server,
    async invited(id: string): Promise<Conversation> {
      await server.conversation(id).invite({ subject: "anonymous", device: "laptop" });
      return server.conversation(id);
    },
    /** Cuts the socket, and resolves with the bytes that it took until the device stood by again. */
    async reconnect(): Promise<number> {
      const before = proxy.bytes.up + proxy.bytes.down;
      await new Promise<void>((resolve) => {
        const off: () => void = client.on("state", ({ state }) => state === "connected" && resolve(off()));
        proxy.cut();
      });
      return proxy.bytes.up + proxy.bytes.down - before;
    },
    async roundTrips(action: () => Promise<unknown>): Promise<number> {
      link.roundTripMs = ROUND_TRIP_MS;
      const start = performance.now();
      await action();
      link.roundTripMs = 0;
      return Math.floor((performance.now() - start) / ROUND_TRIP_MS);
    },
    async close(): Promise<void> {
      await client.close();
      await Promise.all([server.close(), proxy.close()]);
    },
  };
}

/** A device that has been in each of its chats, all of which are now idle. */
async function deviceWithChats(count: number, resumeWindowMs: number) {
  const deviceIdleMs = 1000;
  const device = await startDevice({ deviceIdleMs, resumeWindowMs });
  await openAll(count, async (i) => {
    const tools = await (await device.invited(`c${i}`)).tools();
    if (tools.length === 0) throw new Error("The device did not join a chat.");
  });
  await until(() => device.server.stats().listeners === 0);
  await sleep(deviceIdleMs);
  return device;
}

async function reconnecting(rounds: number): Promise<void> {
  const rows = [];
  for (const [how, resumeWindowMs] of Object.entries({ "a new session": 0, resumed: 30_000 })) {
    const measured = async (count: number) => ({
      count,
      device: await deviceWithChats(count, resumeWindowMs),
      cpu: [] as number[],
      bytes: 0,
      trips: 0,
    });
    const [few, many] = [await measured(10), await measured(MANY)] as const;
    // The first rounds warm up.
    for (let round = -10; round < rounds; round++) {
      for (const side of round % 2 ? [few, many] : [many, few]) {
        const start = cpuUs();
        side.bytes = await side.device.reconnect();
        if (round >= 0) side.cpu.push(cpuUs() - start);
      }
    }
    for (const side of [few, many]) {
      side.trips = await side.device.roundTrips(side.device.reconnect);
      rows.push([`${whole(side.count)}, ${how}`, side.trips, whole(side.bytes), spread(side.cpu)]);
      await side.device.close();
    }
    const subject = `to reconnect with 10,000 invitations, against ten (${how})`;
    target(`More round trips ${subject}`, many.trips - few.trips, "", "≤", 0);
    target(`CPU ${subject}`, ratios(many.cpu, few.cpu), "×", "≤", 1.25);
  }
  printTable("A device reconnects", ["Invitations", "Round trips", "Bytes", "CPU of both ends, µs"], rows);
}

async function firstCall(): Promise<void> {
  const rows = [];
  for (const [name, options] of Object.entries({
    "no policy": {},
    "a policy": { policy: { trust: "auto" } },
  } as const)) {
    const device = await startDevice(options);
    const conversation = await device.invited("c1");
    const tripsOf = (id: string): Promise<number> =>
      device.roundTrips(async () => {
        const outcome = await conversation.dispatch({ id, name: "task_list", args: {} });
        if (!outcome.ok) throw new Error(outcome.text);
      });
    const [first, next] = [await tripsOf("first"), await tripsOf("next")];
    await device.close();
    rows.push([name, first, next]);
    target(`More round trips for a chat's first call than its next, with ${name}`, first - next, "", "≤", 2);
  }
  printTable("Round trips of a call to a device", ["The server has", "A chat's first", "Its next"], rows);
}

/** What devices cost: standing by, reconnecting with many invitations, and joining a chat. */
export async function devices(rounds: number): Promise<void> {
  await standingBy();
  await reconnecting(rounds);
  await firstCall();
}
