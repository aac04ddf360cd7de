import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { type Setup, sleep } from "./contender.js";
import type { ContenderName, Methods } from "./peer.js";

type AnyMethods = Record<string, (...args: never[]) => unknown>;

export interface Peer<Offered extends AnyMethods = Methods> {
  call<Name extends keyof Offered>(method: Name, ...args: Parameters<Offered[Name]>): ReturnType<Offered[Name]>;
  stop(): Promise<unknown>;
}

/** The MCP client shares one signal among its requests, and printing a warning for each would slow it down. */
const QUIET = ["--disable-warning=MaxListenersExceededWarning"];

export function startPeer<Offered extends AnyMethods = Methods>(script = "peer.js"): Peer<Offered> {
  const child = fork(new URL(script, import.meta.url), { execArgv: ["--expose-gc", ...QUIET] });
  const exited = once(child, "exit");
  let asked = 0;
  const call = (method: string, ...args: unknown[]): Promise<unknown> => {
    const id = ++asked;
    child.send({ id, method, args });
    return new Promise((resolve, reject) => {
      const heard = (answer: { id: number; result?: unknown; error?: string }): void => {
        if (answer.id !== id) return;
        child.off("message", heard);
        if (answer.error) reject(new Error(answer.error));
        else resolve(answer.result);
      };
      child.on("message", heard);
      void exited.then(() => reject(new Error(`A process ended during ${method}.`)));
    });
  };
  return {
    call: call as unknown as Peer<Offered>["call"],
    stop: () => (child.kill("SIGKILL") ? exited : Promise.resolve()),
  };
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A TCP proxy that can be cut. */
async function startProxy(target: number) {
  const sockets = new Set<Socket>();
  let down = false;
  const server = createServer({ noDelay: true }, (near) => {
    if (down) return near.destroy();
    const far = connect({ port: target, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from
        .on("error", () => {})
        .on("close", () => sockets.delete(from) && to.destroy())
        .pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const cut = async (ms: number): Promise<void> => {
    down = true;
    for (const socket of sockets) socket.destroy();
    await sleep(ms);
    down = false;
  };
  return { port: (server.address() as AddressInfo).port, cut };
}

/** A contender's two sides, connected: through a proxy if it is to recover, and through a second node if asked. */
export async function startPair(
  name: ContenderName,
  options: Omit<Setup, "port">,
  beforeConnecting?: (caller: Peer) => Promise<void>,
) {
  const peers = {
    caller: startPeer(),
    executor: startPeer(),
    gateway: options.twoNodes ? startPeer() : undefined,
  };
  const port = await freePort();
  const proxy = options.recovery ? await startProxy(port) : undefined;
  const listening = await peers.caller.call("listens", name);
  const connecting = listening === "caller" ? "executor" : "caller";
  await peers.gateway?.call("gateway", { ...options, port });
  await peers[listening].call(listening, name, { ...options, port });
  await beforeConnecting?.(peers.caller);
  await peers[connecting].call(connecting, name, { ...options, port: proxy?.port ?? port });
  await peers.caller.call("ready");
  return {
    ...peers,
    cut: async (ms: number) => proxy?.cut(ms),
    stop: () => Promise.all(Object.values(peers).map((peer) => peer?.stop())),
  };
}

/** Nothing where `redis-server` is not on the PATH. */
export async function startRedis(): Promise<{ url: string; stop(): void } | undefined> {
  const port = await freePort();
  const redis = spawn("redis-server", ["--port", String(port), "--bind", "127.0.0.1", "--save", ""], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const stop = (): void => {
    process.off("exit", stop);
    redis.kill();
  };
  process.on("exit", stop);
  return new Promise((resolve) => {
    redis.on("error", () => resolve(undefined)).on("exit", () => resolve(undefined));
    redis.stdout.on(
      "data",
      (data) => String(data).includes("Ready to accept") && resolve({ url: `redis://127.0.0.1:${port}`, stop }),
    );
  });
}
