// A production server, or a subject's clients, in a process of its own. bench/tenants.ts calls these methods over IPC.
import { encode } from "@msgpack/msgpack";
import { connect, defineTool } from "toolferry/client";
import { codecs, defaultLimits } from "toolferry/protocol";
import { redisStore } from "toolferry/redis";
import { createToolServer, type ToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { WebSocket } from "ws";
import { answerCalls } from "./answer-calls.js";
import { sleep } from "./contender.js";
import { quantile } from "./report.js";

const times = <T>(length: number, make: (i: number) => T): T[] => Array.from({ length }, (_, i) => make(i));
const keyed = (length: number): object => Object.fromEntries(times(length, (i) => [`key${i}`, i]));
const row = (id: number): object => ({
  id,
  name: `user ${id}`,
  email: `u${id}@example.com`,
  ok: id % 2 === 0,
  score: id / 8,
});

const VALUES = {
  "300,000 rows": () => times(300_000, row),
  "500,000 keys": () => keyed(500_000),
  "1,900,000 numbers": () => times(1_900_000, (i) => i),
  "16 MB of text": () => times(400_000, (i) => `export const line${i} = "of a file";`).join("\n"),
  "1,900,000 keys, refused": () => keyed(1_900_000),
};
export type ValueName = keyof typeof VALUES;

/** `plain msgpack` is a client that uses no extension, as one in another language would. */
export type Sender = "msgpack" | "json" | "plain msgpack";
export type Flood = "messages" | "large messages" | "setTools" | "rows";

const INPUT = { type: "object" as const, properties: { path: { type: "string" } } };
const tool = (name: string, run: () => unknown) =>
  defineTool({ name, description: "", input: INPUT, effect: "read", run });
const cpuMs = (since: NodeJS.CpuUsage): number => {
  const { user, system } = process.cpuUsage(since);
  return (user + system) / 1000;
};

/**
 * Watches for the longest turn of the event loop, until the function that this returns is called. It counts CPU time,
 * which other programs on the machine do not add to.
 */
function watchStalls(): () => number {
  let since = process.cpuUsage();
  let longest = 0;
  const timer = setInterval(() => {
    longest = Math.max(longest, cpuMs(since));
    since = process.cpuUsage();
  }, 2);
  return () => {
    clearInterval(timer);
    return Math.max(longest, cpuMs(since));
  };
}

let server: ToolServer;
let calls = 0;
let heard = 0;

function dispatch(conversationId: string) {
  const call = { id: `call_${++calls}`, name: "read", args: { path: "src/index.ts" } };
  return server.conversation(conversationId).dispatch(call, { turnId: `turn_${calls}` });
}

/** Answers every call with `output`, in chunks of msgpack as the library writes it. It keeps to no limit. */
function rawExecutor(url: string, conversationId: string, output: unknown): void {
  const socket = new WebSocket(url, codecs.msgpack.subprotocol);
  const send = (frame: object): void => socket.send(encode(frame, { ignoreUndefined: true }));
  socket.on("open", () => {
    send({ type: "Hello", token: conversationId, features: ["chunks", "tickets"] });
    send({ type: "Listen", conversationId, tools: [{ name: "read", inputSchema: INPUT, effect: "read" }] });
  });
  socket.on("message", (message: Buffer) => {
    for (const frame of codecs.msgpack.decode(message, defaultLimits)) {
      const { type, callId, ticket } = frame as Record<string, string>;
      if (type !== "ToolCallForward") continue;
      const reply = { conversationId, callId, ticket };
      const whole = encode({ type: "ReplyToTool", ...reply, output });
      for (let offset = 0; offset < whole.length; offset += 2 ** 18) {
        send({ type: "Chunk", offset, total: whole.length, data: whole.subarray(offset, offset + 2 ** 18), reply });
      }
    }
  });
}

const methods = {
  /** A token is its subject's name. */
  async serve(store: string | undefined) {
    server = createToolServer({
      authenticate: ({ token = "" }) => ({ subject: token, conversations: "*" }),
      store: store?.startsWith("redis") ? redisStore({ url: store }) : store ? sqliteStore({ path: store }) : undefined,
      resumeWindowMs: 30_000,
      policy: { deny: [{ tool: "read", paths: { path: "**/.env" } }] },
    });
    server.on("callFinished", () => {});
    server.on("message", () => heard++);
    server.on("toolsChanged", () => heard++);
    return (await server.listen()).url;
  },

  /** An executor that returns the value, and a watcher. */
  async offer(url: string, conversationId: string, name: ValueName | undefined, sender: Sender) {
    const value = name ? VALUES[name]() : "small";
    const join = (codec: "json" | "msgpack") => connect({ url, token: conversationId, codec });
    if (sender === "plain msgpack") rawExecutor(url, conversationId, value);
    else await (await join(sender)).listen(conversationId, { tools: [tool("read", () => value)] });
    await (await join("msgpack")).listen(conversationId, { watch: true });
  },

  /** The CPU time of one call, and of `JSON.parse` of its result, in this process. */
  async cost(conversationId: string, name: ValueName, rounds: number) {
    while ((await server.conversation(conversationId).tools()).length === 0) await sleep(10);
    const json = Buffer.from(JSON.stringify(VALUES[name]()));
    const samples = { parseMs: [] as number[], callMs: [] as number[], stallMs: [] as number[], codes: [] as string[] };
    for (let round = 0; round < rounds; round++) {
      const text = json.toString();
      globalThis.gc?.();
      let since = process.cpuUsage();
      JSON.parse(text);
      samples.parseMs.push(cpuMs(since));
      globalThis.gc?.();
      await sleep(50);
      const longestStall = watchStalls();
      since = process.cpuUsage();
      samples.codes.push((await dispatch(conversationId)).error?.code ?? "ok");
      await sleep(20);
      samples.callMs.push(cpuMs(since));
      samples.stallMs.push(longestStall());
    }
    return samples;
  },

  /** Starts a flood, which goes on until the process is stopped. */
  async flood(url: string, kind: Flood, connections: number) {
    const rows = kind === "rows" ? VALUES["300,000 rows"]() : times(5000, row);
    const properties = Object.fromEntries(times(12, (i) => [`field${i}`, { type: "string", description: "A field." }]));
    const toolsOf = (version: number) =>
      times(connections === 1 ? 1000 : 100, (i) =>
        defineTool({
          name: `tool${i}`,
          description: `${version}`,
          input: { type: "object", properties },
          run: () => 1,
        }),
      );
    const toolLists = kind === "setTools" ? times(4, toolsOf) : [];
    const listeners = [];
    for (let i = 0; i < connections; i++) {
      const client = await connect({ url, token: "loud" });
      listeners.push(await client.listen(`loud${i}`, { tools: [tool("read", () => rows)] }));
    }
    if (kind === "rows") return;
    for (const listener of listeners) {
      void (async () => {
        for (let sent = 0; ; sent++) {
          if (kind === "setTools") await listener.setTools(toolLists[sent % toolLists.length] ?? []);
          else await listener.send(kind === "messages" ? { sent } : rows);
          if (kind !== "messages" || sent % 1000 === 0) await new Promise(setImmediate);
        }
      })();
    }
  },

  /** Starts a quiet call every 10 ms, however late the others are, while `loud` conversations are called back to back. */
  async quietCalls(ms: number, loud: number) {
    const latencies: number[] = [];
    const cpuTimes: number[] = [];
    const tally = { failed: 0, loudFailed: 0 };
    const longestStall = watchStalls();
    const start = performance.now();
    heard = 0;
    const work = times(loud, async (i) => {
      for (; performance.now() < start + ms; heard++) if (!(await dispatch(`loud${i}`)).ok) tally.loudFailed++;
    });
    for (let due = start; due < start + ms; due += 10) {
      if (due > performance.now()) await sleep(due - performance.now());
      // A call that a stall kept from starting is late from when it was due.
      const from = Math.min(due, performance.now());
      const since = process.cpuUsage();
      const finished = dispatch("quiet").then(({ ok }) => {
        latencies.push(performance.now() - from);
        cpuTimes.push(cpuMs(since));
        if (!ok) tally.failed++;
      });
      work.push(finished);
    }
    await Promise.all(work);
    const loudPerSecond = (1000 * heard) / (performance.now() - start);
    return {
      ...tally,
      p50: quantile(latencies, 0.5),
      p99: quantile(latencies, 0.99),
      cpuP99: quantile(cpuTimes, 0.99),
      stallMs: longestStall(),
      loudPerSecond,
    };
  },
};

export type TenantMethods = typeof methods;

answerCalls(methods);
