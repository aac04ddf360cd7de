// A server and a client of different builds, joined by a real socket.

import * as client from "toolferry/client";
import * as os from "toolferry/os";
import * as protocol from "toolferry/protocol";
import * as redis from "toolferry/redis";
import * as server from "toolferry/server";
import { describe, onTestFinished } from "vitest";
import { heldTool } from "../support/held-tool.js";
import { CODECS } from "../support/pair.js";
import { reservePort } from "../support/ports.js";
import { startProxy } from "../support/tcp-proxy.js";
import { released } from "./released.js";

/** Today's source, in the shape of `released`. */
export const today = { client, os, protocol, redis, server };

export interface Pairing {
  clientBuild: typeof today;
  serverBuild: typeof today;
  codec?: (typeof CODECS)[number];
}

export const RELEASED_CLIENT: Pairing = { clientBuild: released, serverBuild: today };
export const RELEASED_SERVER: Pairing = { clientBuild: today, serverBuild: released };

/** Declares the tests once for each direction and codec. */
export function inEachPairing(declare: (pairing: Pairing) => void) {
  for (const codec of CODECS) {
    describe(`released client, today's server, ${codec}`, () => declare({ ...RELEASED_CLIENT, codec }));
    describe(`today's client, released server, ${codec}`, () => declare({ ...RELEASED_SERVER, codec }));
  }
}

/** A server that takes tokens, and a client that reaches it through `proxy`. Both close when the test ends. */
export async function startMixed({ clientBuild, serverBuild, codec }: Pairing, options: object = {}) {
  const server = serverBuild.server.createToolServer({ secret: "s".repeat(32), ...options });
  onTestFinished(() => server.close());
  const proxy = await startProxy((await server.listen({ port: await reservePort() })).port);
  const tokenOf = (subject: string) => server.issueToken({ subject, conversations: ["c1"] });
  const join = async (subject: string) => {
    const reconnect = { minDelayMs: 5, maxDelayMs: 20 };
    const client = await clientBuild.client.connect({
      url: proxy.url,
      token: await tokenOf(subject),
      codec,
      reconnect,
    });
    onTestFinished(() => client.close());
    return client;
  };
  const conversation = server.conversation("c1");
  let calls = 0;
  const call = (name: string, args: unknown = {}, dispatchOptions?: object): Promise<any> =>
    conversation.dispatch({ id: `call_${++calls}`, name, args }, dispatchOptions);
  return { server, conversation, call, proxy, tokenOf, join, client: await join("laptop") };
}

/** `heldTool`, defined by the build whose client will run it. It takes any arguments. */
export function heldToolOf(build: typeof today, name: string, traits: object = {}) {
  const { tool, ...held } = heldTool(name);
  return { ...held, tool: build.client.defineTool({ name, input: { type: "object" }, run: tool.run, ...traits }) };
}
