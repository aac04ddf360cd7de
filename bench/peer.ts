// One side of one contender, in a process of its own. The runner calls these methods over IPC.
import { randomBytes } from "node:crypto";
import { answerCalls } from "./answer-calls.js";
import { type Args, type Caller, type Contender, cpuUs, type Setup, sleep } from "./contender.js";
import { openIdleClients, serveIdleClients } from "./devices-peer.js";
import { measureParked } from "./parked.js";

const CONTENDERS = {
  toolferry: async () => (await import("./contenders/toolferry.js")).toolferry,
  "toolferry 0.1.0": async () => (await import("./contenders/toolferry.js")).release(),
  bare: async () => (await import("./contenders/bare.js")).bare,
  "socket.io": async () => (await import("./contenders/socket-io.js")).socketIo,
  "socket.io, retrying": async () => (await import("./contenders/socket-io.js")).socketIoRetrying,
  birpc: async () => (await import("./contenders/birpc.js")).birpc,
  MCP: async () => (await import("./contenders/mcp.js")).mcp,
} satisfies Record<string, () => Promise<Contender>>;

export type ContenderName = keyof typeof CONTENDERS;

const PATH = "packages/server/src/transport/connection-handler.test.ts#section-0001";
const LINE = "export function connect(options: Options): Promise<Client> { return new Client(options).opened(); }\n";
const flat = (text: string): string => Buffer.from(text).toString();
const TEXT = flat(LINE.repeat(1000).slice(0, 64 * 1024));
const BINARY = randomBytes(1024 * 1024);
const SMALL_TEXT = flat(LINE.repeat(2).slice(0, 160));
/** Two small objects and a slot in an array, on a 64-bit V8. */
const BALLAST_ITEM_BYTES = 80;

const runs = new Map<number, number>();
const ballast: object[] = [];
let caller: Caller;

function handle({ offset, size, delayMs }: Args): unknown {
  if (size) return size === "text" ? TEXT : BINARY;
  const result = { text: SMALL_TEXT, offset, lines: 2 };
  if (!delayMs) return result;
  runs.set(offset, (runs.get(offset) ?? 0) + 1);
  return sleep(delayMs).then(() => result);
}

export interface Load {
  connections: number;
  inFlight: number;
  size?: Args["size"];
  /** It stops at whichever comes first. */
  ms: number;
  calls?: number;
}

const methods = {
  listens: async (name: ContenderName) => (await CONTENDERS[name]()).listens,
  async caller(name: ContenderName, setup: Setup) {
    caller = await (await CONTENDERS[name]()).caller(setup);
    const items = ((setup.heapMiB ?? 0) * 2 ** 20) / BALLAST_ITEM_BYTES;
    while (ballast.length < items) ballast.push({ index: ballast.length, list: [] });
  },
  executor: async (name: ContenderName, setup: Setup) => (await CONTENDERS[name]()).executor(setup, handle),
  /** The node that holds the sockets, where toolferry runs on two. */
  async gateway(setup: Setup) {
    const { serverFor } = await import("./contenders/toolferry.js");
    await (await serverFor(setup)).listen({ port: setup.port });
  },
  ready: () => caller.ready(),

  async load({ connections, inFlight, size, ms, calls = Infinity }: Load) {
    const timed = connections * inFlight === 1;
    const latencies: number[] = [];
    const start = performance.now();
    let made = 0;
    let over = false;
    const timer = setTimeout(() => (over = true), ms);
    const work = async (connection: number): Promise<void> => {
      while (!over && made < calls) {
        const args: Args = { path: PATH, offset: made++, limit: 2000 };
        if (size) args.size = size;
        const sent = timed ? performance.now() : 0;
        if ((await caller.call(connection, args)) === undefined) throw new Error("A call gave no result.");
        if (timed) latencies.push(performance.now() - sent);
      }
    };
    await Promise.all(Array.from({ length: connections * inFlight }, (_, i) => work(i % connections)));
    clearTimeout(timer);
    const perSecond = (made * 1000) / (performance.now() - start);
    return { perSecond, medianUs: (latencies.sort((a, b) => a - b)[latencies.length >> 1] ?? 0) * 1000 };
  },

  /** Makes slow calls, and says what has become of them after `waitMs`. */
  async slowCalls(count: number, delayMs: number, waitMs: number) {
    const tally = { delivered: 0, failed: 0 };
    const calls = Array.from({ length: count }, (_, offset) =>
      caller.call(0, { path: PATH, offset, limit: 1, delayMs }).then(
        () => tally.delivered++,
        () => tally.failed++,
      ),
    );
    await Promise.race([Promise.all(calls), sleep(waitMs)]);
    return { ...tally, hung: count - tally.delivered - tally.failed };
  },
  runs: async () => ({ started: runs.size, twice: [...runs.values()].filter((count) => count > 1).length }),

  async memory() {
    for (let i = 0; i < 3; i++) {
      globalThis.gc?.();
      await sleep(300);
    }
    return process.memoryUsage();
  },
  parked: measureParked,
  serveIdleClients,
  openIdleClients,
  cpuUs: async () => cpuUs(),
};

export type Methods = typeof methods;

answerCalls(methods);
