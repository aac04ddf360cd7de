import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { defineTool } from "toolferry/client";
import { expect, onTestFinished } from "vitest";
import { type Link, SLOW_LINK, startSlowProxy } from "../../bench/slow-proxy.js";
import { answering } from "../support/held-tool.js";
import { startServer, until } from "../support/pair.js";

/** It cannot be compressed, and takes 20 s on `SLOW_LINK`, so tests lift the link's limits before they wait for it. */
export const LARGE = new Uint8Array(randomBytes(5_000_000));

const SERVER = new URL("../../server/", import.meta.url);
const sources = readdirSync(SERVER, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
export const SOURCE_TEXT = sources
  .map((file) => readFileSync(new URL(file, SERVER), "utf8"))
  .join("")
  .slice(0, 500_000);

export const isLarge = (data: Uint8Array) => Buffer.from(data).equals(LARGE);

export const TOOLS = [
  answering("small", "ok"),
  answering("download", LARGE),
  defineTool({ name: "upload", input: { type: "object" }, run: ({ data }: any) => isLarge(data) }),
  defineTool({ name: "echo", input: { type: "object" }, run: ({ data }: any) => data }),
];

/** The two ways in which `LARGE` can cross a link: the direction, the call that sends it, and a check of its output. */
export const CROSSINGS = [
  { what: "result", direction: "up", name: "download", args: {}, arrived: isLarge },
  {
    what: "argument",
    direction: "down",
    name: "upload",
    args: { data: LARGE },
    arrived: (output: any) => output === true,
  },
] as const;

/** A slow link in front of `port`, which closes when the test ends. */
export async function startLink(port: number, rates: Partial<Link> = {}) {
  const link = { ...SLOW_LINK, ...rates };
  const proxy = await startSlowProxy(port, link);
  onTestFinished(() => proxy.close());
  return {
    ...proxy,
    /** Waits until this many more bytes have crossed. */
    async carried(direction: "up" | "down", bytes: number) {
      const goal = proxy.bytes[direction] + bytes;
      await until(() => expect(proxy.bytes[direction]).toBeGreaterThan(goal));
    },
    speedUp: (rate = 4e8) =>
      void Object.assign(link, { roundTripMs: 10, upBitsPerSecond: rate, downBitsPerSecond: rate }),
  };
}

/** A server, and a client that lends `TOOLS` to `c1` over a slow link. */
export async function startSlowPair({ server, codec, listen, tools = [], rates }: any = {}) {
  const started = await startServer({ resumeWindowMs: 60_000, ...server });
  const link = await startLink(started.port, rates);
  const client = await started.join({ url: link.url, codec, reconnect: { minDelayMs: 5 } });
  const listener = await client.listen("c1", { tools: [...TOOLS, ...tools], ...listen });
  return { ...started, link, client, listener };
}
