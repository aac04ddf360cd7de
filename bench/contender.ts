/** About 100 bytes as JSON. `size` and `delayMs` ask for the large and the slow results. */
export interface Args {
  path: string;
  offset: number;
  limit: number;
  size?: "text" | "binary";
  delayMs?: number;
}

export type Handler = (args: Args) => unknown;

export interface Setup {
  /** The side that listens uses this port; the other side may be given a proxy's. */
  port: number;
  connections: number;
  /** Turn on whatever the contender has for surviving a dropped socket. */
  recovery?: boolean;
  /** For toolferry: a resume window, a `turnId` on each call, a policy with a path rule, and a subscriber. */
  production?: boolean;
  /** For toolferry: a SQLite path or a Redis URL. */
  store?: string;
  /** For toolferry on Redis: the sockets are on one node, and the calls are made on another. */
  twoNodes?: boolean;
  /** For toolferry: the folder of the client's `diskState`. */
  state?: string;
  /** For toolferry: how many tools each client offers. */
  tools?: number;
  /** How much the calling side holds besides, as an application would. */
  heapMiB?: number;
}

export interface Caller {
  /** Resolves when every connection is ready. */
  ready(): Promise<void>;
  /** Rejects if the call fails. */
  call(connection: number, args: Args): Promise<unknown>;
}

/** One way to call a function in another process. */
export interface Contender {
  /** An MCP client connects to the tools; for the others, the tools connect to the agent. */
  listens: "caller" | "executor";
  caller(setup: Setup): Promise<Caller>;
  executor(setup: Setup, handler: Handler): Promise<void>;
}

export const INPUT_SCHEMA = {
  type: "object" as const,
  properties: {
    path: { type: "string" },
    offset: { type: "integer", minimum: 0 },
    limit: { type: "integer", minimum: 1 },
    size: { enum: ["text", "binary"] },
    delayMs: { type: "number" },
  },
  required: ["path", "offset", "limit"],
  additionalProperties: false,
};

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** The CPU time that this process has used. */
export function cpuUs(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

export async function until(done: () => boolean): Promise<void> {
  while (!done()) await sleep(10);
}

/** Opens connections a hundred at a time, so as not to overflow the listening socket's queue. */
export async function openAll(count: number, open: (index: number) => Promise<unknown>): Promise<void> {
  for (let from = 0; from < count; from += 100) {
    await Promise.all(Array.from({ length: Math.min(100, count - from) }, (_, i) => open(from + i)));
  }
}
