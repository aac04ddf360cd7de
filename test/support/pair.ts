import { connect } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { expect, onTestFinished } from "vitest";
import { reservePort } from "./ports.js";

export const CODECS = ["msgpack", "json"] as const;

const EMPTY = { connections: 0, listeners: 0, pendingCalls: 0, earlyReplies: 0 };

/**
 * A server on a real loopback port. When the test ends its clients are closed, and the server must then hold nothing
 * (but the listeners of clients that are still inside a resume window) before it is closed itself.
 */
export async function startServer(options: any = {}) {
  const server = createToolServer(options);
  const { url, port } = await server.listen({ port: await reservePort() });
  const clients: { close(): unknown }[] = [];
  onTestFinished(async () => {
    try {
      await Promise.all(clients.map((client) => client.close()));
      const expected = options.resumeWindowMs ? { connections: 0 } : EMPTY;
      await until(() => expect(server.stats()).toMatchObject(expected));
    } finally {
      await server.close();
    }
    expect(server.stats()).toEqual(EMPTY);
  });
  const own = <T extends { close(): unknown }>(client: T): T => {
    clients.push(client);
    return client;
  };
  const join = async (connectOptions: any = {}) => own(await connect({ url, ...connectOptions }));
  const conversation = server.conversation("c1");
  let calls = 0;
  const call = (name: string, args: unknown = {}, dispatchOptions?: any): Promise<any> =>
    conversation.dispatch({ id: `call_${++calls}`, name, args }, dispatchOptions);
  return { server, url, port, conversation, call, join, own };
}

/** A server and one client that listens to conversation `c1` with `tools`. */
export async function startPair({ tools = [], listen, server, codec, connect: connectOptions }: any = {}) {
  const started = await startServer(server);
  const client = await started.join({ codec, ...connectOptions });
  const listener = await client.listen("c1", { tools, ...listen });
  return { ...started, client, listener };
}

const realSetTimeout = setTimeout;
const realNow = Date.now;

/** Waits until `check` stops throwing. It works under fake timers and in clean-up hooks, unlike `expect.poll`. */
export async function until<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = realNow() + 20_000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (realNow() > deadline) throw error;
      await new Promise((resolve) => realSetTimeout(resolve, 5));
    }
  }
}
