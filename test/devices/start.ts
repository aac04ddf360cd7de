import { randomUUID } from "node:crypto";
import { connect } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { afterAll, beforeAll, describe, onTestFinished } from "vitest";
import { openRedis, openSqlite } from "../store/stores.js";
import { reservePort } from "../support/ports.js";
import { launchRedis, redisServer } from "../support/redis.js";
import { startProxy } from "../support/tcp-proxy.js";

export type Site = Awaited<ReturnType<typeof startSite>>;

/** `server` dispatches. With two stores, the clients' sockets are on a second server, `gateway`. */
export async function startSite(stores: any[], options: object = {}) {
  const [server, gateway = server] = stores.map((store) =>
    createToolServer({ secret: "s".repeat(32), store, ...options }),
  );
  onTestFinished(async () => void (await Promise.all([server.close(), gateway.close()])));
  const proxy = await startProxy((await gateway.listen({ port: await reservePort() })).port);
  const needed: any[] = [];
  server.on("clientNeeded", (event) => needed.push(event));
  const join = async (subject = "ada", token: object = {}, port?: number) => {
    const reconnect = { minDelayMs: 5, maxDelayMs: 20 };
    const url = port ? `ws://127.0.0.1:${port}` : proxy.url;
    const client = await connect({ url, token: await gateway.issueToken({ subject, ...token }), reconnect });
    onTestFinished(() => client.close());
    return client;
  };
  /** A device that joins every conversation with the same options. */
  const standBy = async (name: string, listen: object = {}, subject = "ada") => {
    const client = await join(subject);
    const invitations: any[] = [];
    const accept = (invitation) => invitations.push(invitation) && listen;
    return { client, invitations, device: await client.standBy({ name, info: { name }, join: accept }) };
  };
  const conversation = server.conversation("c1");
  let calls = 0;
  const call = (name: string, args: object = {}, dispatchOptions?: object): Promise<any> =>
    conversation.dispatch({ id: `call_${++calls}`, name, args }, dispatchOptions);
  return { server, gateway, proxy, needed, join, standBy, conversation, call };
}

/** Declares the tests for the memory store, SQLite, and two servers on Redis. */
export function onEachStore(declare: (start: (options?: object) => Promise<Site>) => void) {
  describe("in memory", () => declare((options) => startSite([undefined], options)));
  describe("on SQLite", () => declare((options) => startSite([openSqlite()], options)));
  describe.skipIf(!redisServer)("across two servers on Redis", () => {
    let redis: Awaited<ReturnType<typeof launchRedis>>;
    beforeAll(async () => {
      redis = await launchRedis();
    });
    afterAll(() => redis.close());
    declare((options) => {
      const prefix = randomUUID();
      return startSite([openRedis(redis.url, { prefix }), openRedis(redis.url, { prefix })], options);
    });
  });
}
