import type { Server as HttpServer, IncomingMessage } from "node:http";
import type { Server as HttpsServer } from "node:https";
import type { Duplex } from "node:stream";
import { checkDuration, checkId, checkKeys, checkOptions, checkRange } from "../base/options.js";
import { within } from "../base/within.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import { assemble, type ServerParts } from "./assemble.js";
import type { UnfinishedTurn } from "./cluster/journal/unfinished.js";
import { Conversation } from "./conversation.js";
import type { DeviceInfo } from "./devices/standby.js";
import type { ServerEvents } from "./events.js";
import type { Hooks } from "./hooks.js";
import { SERVER_OPTIONS, type ToolServerOptions } from "./options.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import type { ServerTool } from "./server-tool.js";
import { type Credentials, type Grant, grantOf, mayJoin } from "./transport/access.js";
import type { Revocation } from "./transport/authenticator.js";
import type { TokenOptions } from "./transport/tokens.js";

/** What a server holds at this moment. */
export interface ServerStats {
  /** Open sockets. */
  connections: number;
  listeners: number;
  /** Calls without an outcome. */
  pendingCalls: number;
  /** Results that wait for their dispatch. */
  earlyReplies: number;
}

/** Carries an agent's tool calls to its clients. Make one with {@link createToolServer}. */
export class ToolServer {
  /** @internal */
  readonly parts: ServerParts;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(options: ToolServerOptions) {
    checkOptions("createToolServer", options, SERVER_OPTIONS, "");
    this.parts = assemble(options);
  }

  /** Opens a port of its own: any free one, on 127.0.0.1, unless told otherwise. */
  async listen(options: { port?: number; host?: string } = {}): Promise<{ url: string; port: number }> {
    checkKeys("listen", options, ["port", "host"]);
    checkRange("port", options.port, 0, 65_535);
    const { port = 0, host = "127.0.0.1" } = options;
    if (typeof host !== "string") throw new TypeError('listen: host must be an address, such as "0.0.0.0".');
    if (this.parts.store.check) await this.parts.store.check();
    this.#checkOpen();
    return this.parts.endpoint.listen(port, host);
  }

  /**
   * Takes WebSocket upgrades at one path (`/` by default) of the application's HTTP or HTTPS server, and leaves the
   * others alone. Returns a function that stops taking them. Beside a listener that answers every upgrade, as that of
   * `@fastify/websocket` does, use `handleUpgrade`.
   */
  attach(server: HttpServer | HttpsServer, options: { path?: string } = {}): () => void {
    checkKeys("attach", options, ["path"]);
    const { path = "/" } = options;
    if (typeof server?.address !== "function" || typeof server.on !== "function") {
      throw new TypeError("attach takes a server of node:http or node:https, such as what app.listen() returns.");
    }
    if (typeof path !== "string" || !path.startsWith("/"))
      throw new TypeError(`attach: path must start with "/", not "${path}".`);
    this.#checkOpen();
    const { store, hook } = this.parts;
    store.check?.().catch((error) => hook.log.error({ cause: describeThrown(error) }, "the store cannot be used"));
    return this.parts.endpoint.attach(server, path);
  }

  /**
   * Takes one WebSocket upgrade, for an application that routes upgrades itself. The arguments are those of Node's
   * `upgrade` event. A request that may not connect, or that comes after `close`, is answered with an HTTP error.
   * @example
   * http.on("upgrade", (request, socket, head) => server.handleUpgrade(request, socket, head));
   */
  handleUpgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    if (!request?.headers || typeof socket?.write !== "function" || !(head instanceof Uint8Array)) {
      throw new TypeError("handleUpgrade takes the request, socket and head of an HTTP server's upgrade event.");
    }
    this.parts.endpoint.upgrade(request, socket, head);
  }

  /** Signs a short-lived token for a client. Needs the `secret` option. */
  issueToken(options: TokenOptions): Promise<string> {
    return this.parts.transport.authenticator.issue(options);
  }

  /**
   * Checks credentials as a connection's are checked, for an HTTP route of your own.
   * With `conversationId` they must also cover that conversation, which is how to run a test that is asynchronous.
   * @throws ToolferryError with the code `unauthorized`, `token_expired`, `revoked` or `forbidden`.
   */
  async authenticate(
    credentials: Partial<Credentials>,
    options: { conversationId?: string } = {},
  ): Promise<Required<Pick<Grant, "can">> & Grant> {
    checkKeys("authenticate", credentials, ["token", "headers", "remoteAddress"]);
    checkKeys("authenticate", options, ["conversationId"]);
    const { token, headers = {}, remoteAddress } = credentials;
    await this.parts.cluster?.membership.ready();
    const access = await this.parts.transport.authenticator.admit({ token, headers, remoteAddress });
    if (options.conversationId !== undefined && !(await mayJoin(access, options.conversationId))) {
      throw new ToolferryError("forbidden", "The token does not cover this conversation.");
    }
    return grantOf(access);
  }

  /** Refuses a token, or every token issued to a subject so far, and closes the connections that use them. */
  async revoke(revocation: Revocation): Promise<void> {
    const { authenticator, sessions } = this.parts.transport;
    const { key, at } = authenticator.revoke(revocation);
    sessions.enforceRevocations(authenticator);
    await this.parts.cluster?.membership.shareRevocation(key, at);
  }

  /**
   * The turns that a crash or a shutdown left without all their outcomes, oldest first. Dispatching one again returns
   * what is recorded, joins what is running, and runs only what never started. Needs a durable store.
   */
  async unfinishedTurns(options: { conversationId?: string } = {}): Promise<UnfinishedTurn[]> {
    checkKeys("unfinishedTurns", options, ["conversationId"]);
    if (options.conversationId !== undefined) checkId("unfinishedTurns: conversationId", options.conversationId);
    return this.parts.cluster?.unfinishedTurns(options.conversationId) ?? [];
  }

  /** A subject's devices, by name: those that stand by on any server, and those that have in the last 30 days. */
  async devices(subject: string): Promise<DeviceInfo[]> {
    checkId("devices: subject", subject);
    await this.parts.cluster?.membership.ready();
    return this.parts.devices.list(subject);
  }

  /** A handle on a conversation. Nothing is created until someone listens or a call is made. */
  conversation(id: string): Conversation {
    return new Conversation(id, this.parts);
  }

  /** Adds a tool that runs on the server, in every conversation. */
  registerTool(tool: ServerTool): void {
    this.parts.extensions.addTool(tool);
  }

  /** Adds hooks, after those that are there. */
  use(hooks: Hooks): void {
    this.parts.extensions.addHooks(hooks);
  }

  /** Replaces the policy that every conversation is under, from the next decision on. */
  setPolicy(policy: PolicySource | undefined): void {
    this.parts.settings.server.setPolicy(policy);
  }

  /** Calls `handler` on each such event of any conversation, until the function that this returns is called. */
  on<Name extends keyof ServerEvents>(name: Name, handler: (event: ServerEvents[Name]) => unknown): () => void {
    return this.parts.events.on(undefined, name, handler);
  }

  /** What this server holds at this moment. Others in its cluster are not counted. */
  stats(): ServerStats {
    return { connections: this.parts.transport.connections.size, ...this.parts.hook.stats() };
  }

  /**
   * Stops taking calls, gives the running ones up to `drainMs` (0 by default), fails the rest, and tells clients
   * to reconnect. Afterwards no timer, socket or entry remains.
   */
  async close(options: { drainMs?: number } = {}): Promise<void> {
    checkKeys("close", options, ["drainMs"]);
    checkDuration("drainMs", options.drainMs, 0);
    const { hook } = this.parts;
    hook.pending.closing = true;
    // Sockets stay open meanwhile, and new ones are taken, because a running call's client may need to resume.
    if (options.drainMs && !this.#closing) await within(options.drainMs, hook.pending.idle());
    this.#closing ??= this.parts.close();
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.parts.hook.pending.closing) throw new ToolferryError("closed", "The server has closed.");
  }
}

/**
 * Makes a server. With no options it takes anyone on loopback, and nobody else.
 * @example
 * const server = createToolServer({ secret });
 * const { url } = await server.listen({ port: 8787 });
 * const token = await server.issueToken({ subject: "user-42", conversations: ["c1"] });
 */
export function createToolServer(options: ToolServerOptions = {}): ToolServer {
  return new ToolServer(options);
}
