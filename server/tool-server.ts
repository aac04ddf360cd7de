import type { Server as HttpServer } from "node:http";
import type { Server as HttpsServer } from "node:https";
import { checkDuration, checkId, checkKeys, checkRange } from "../base/options.js";
import { ToolferryError } from "../protocol/errors.js";
import { Cluster } from "./cluster/cluster.js";
import { type UnfinishedTurn, unfinishedTurns } from "./cluster/journal/unfinished.js";
import { Conversation } from "./conversation.js";
import { Engine, PIPELINE_OPTION_KEYS, type PipelineOptions } from "./engine.js";
import type { ServerEvents } from "./events.js";
import { readLogger } from "./log.js";
import type { Hooks } from "./pipeline/hooks.js";
import type { PolicySource } from "./pipeline/policy/policy.js";
import type { ServerTool } from "./server-tool.js";
import { Authenticator, type Revocation } from "./transport/authenticator.js";
import { Endpoint } from "./transport/endpoint.js";
import { Exposure, type ExposureOptions } from "./transport/exposure.js";
import type { Authenticate, Credentials, Grant } from "./transport/grant.js";
import { Switchboard, type SwitchboardOwner } from "./transport/switchboard.js";
import type { TokenOptions } from "./transport/tokens.js";

/** What {@link createToolServer} takes. Everything is optional. */
export interface ToolServerOptions extends PipelineOptions, ExposureOptions {
  /** Signs and verifies tokens. Use 32 random bytes or more. */
  secret?: string | Uint8Array;
  /** Decides who gets in, in place of `secret`. */
  authenticate?: Authenticate;
  /** How long a client whose socket drops may come back and carry on. 0, the default, fails its calls at once. */
  resumeWindowMs?: number;
  /** How often a socket is pinged: 15 s by default. It is dead after three times that. */
  heartbeatMs?: number;
}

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

const OPTION_KEYS = [
  ...PIPELINE_OPTION_KEYS,
  "secret",
  "authenticate",
  "allowedOrigins",
  "allowUnauthenticatedRemote",
  "resumeWindowMs",
  "heartbeatMs",
];

/** Carries an agent's tool calls to its clients. Make one with {@link createToolServer}. */
export class ToolServer {
  /** @internal */
  readonly board: Switchboard;
  readonly #engine: Engine;
  readonly #endpoint: Endpoint;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(options: ToolServerOptions) {
    checkKeys("createToolServer", options, OPTION_KEYS);
    const { resumeWindowMs = 0, heartbeatMs = 15_000 } = options;
    checkDuration("resumeWindowMs", resumeWindowMs, 0);
    checkDuration("heartbeatMs", heartbeatMs);
    const authenticator = new Authenticator(options.secret, options.authenticate, readLogger(options.logger));
    const exposure = new Exposure(options, authenticator.open);
    const boardOn = (engine: Engine) =>
      new Switchboard(engine.hub, authenticator, messagesOf(engine), heartbeatMs, resumeWindowMs);
    this.#engine = new Engine(options, (engine) => new Cluster(engine.store, boardOn(engine), engine.events));
    this.board = this.#engine.cluster?.board ?? boardOn(this.#engine);
    this.board.cluster = this.#engine.cluster;
    this.#endpoint = new Endpoint(this.board, exposure);
  }

  /** Opens a port of its own: any free one, on 127.0.0.1, unless told otherwise. */
  async listen(options: { port?: number; host?: string } = {}): Promise<{ url: string; port: number }> {
    checkKeys("listen", options, ["port", "host"]);
    checkRange("port", options.port, 0, 65_535);
    const { port = 0, host = "127.0.0.1" } = options;
    if (typeof host !== "string") throw new TypeError('listen: host must be an address, such as "0.0.0.0".');
    this.#checkOpen();
    return this.#endpoint.listen(port, host);
  }

  /**
   * Takes WebSocket upgrades at one path (`/` by default) of the application's HTTP or HTTPS server, and leaves the
   * others alone. Returns a function that stops taking them.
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
    return this.#endpoint.attach(server, path);
  }

  /** Signs a short-lived token for a client. Needs the `secret` option. */
  issueToken(options: TokenOptions): Promise<string> {
    return this.board.authenticator.issue(options);
  }

  /**
   * Checks credentials as a connection's are checked, for an HTTP route of your own.
   * @throws ToolferryError with the code `unauthorized`, `token_expired` or `revoked`.
   */
  async authenticate(credentials: Partial<Credentials>): Promise<Required<Pick<Grant, "can">> & Grant> {
    checkKeys("authenticate", credentials, ["token", "headers", "remoteAddress"]);
    const { token, headers = {}, remoteAddress } = credentials;
    await this.#engine.cluster?.ready();
    const { subject, conversations, can, expiresAt } = await this.board.authenticator.admit({
      token,
      headers,
      remoteAddress,
    });
    return { subject, conversations, can, expiresAt };
  }

  /** Refuses a token, or every token issued to a subject so far, and closes the connections that use them. */
  async revoke(revocation: Revocation): Promise<void> {
    const { key, at } = this.board.authenticator.revoke(revocation);
    this.board.enforceRevocations();
    await this.#engine.cluster?.revoked(key, at);
  }

  /**
   * The turns that a crash or a shutdown left without all their outcomes, oldest first. Dispatching one again returns
   * what is recorded, joins what is running, and runs only what never started. Needs a durable store.
   */
  async unfinishedTurns(options: { conversationId?: string } = {}): Promise<UnfinishedTurn[]> {
    checkKeys("unfinishedTurns", options, ["conversationId"]);
    if (options.conversationId !== undefined) checkId("unfinishedTurns: conversationId", options.conversationId);
    const { cluster, store } = this.#engine;
    await cluster?.ready();
    return cluster ? unfinishedTurns(store, cluster.nodes, options.conversationId) : [];
  }

  /** A handle on a conversation. Nothing is created until someone listens or a call is made. */
  conversation(id: string): Conversation {
    return new Conversation(id, this.#engine);
  }

  /** Adds a tool that runs on the server, in every conversation. */
  registerTool(tool: ServerTool): void {
    this.#engine.registerTool(tool);
  }

  /** Adds hooks, after those that are there. */
  use(hooks: Hooks): void {
    this.#engine.use(hooks);
  }

  /** Replaces the policy that every conversation is under, from the next decision on. */
  setPolicy(policy: PolicySource | undefined): void {
    this.#engine.settings.server.setPolicy(policy);
  }

  /** Calls `handler` on each such event of any conversation, until the function that this returns is called. */
  on<Name extends keyof ServerEvents>(name: Name, handler: (event: ServerEvents[Name]) => unknown): () => void {
    return this.#engine.events.on(undefined, name, handler);
  }

  /** What this server holds at this moment. Others in its cluster are not counted. */
  stats(): ServerStats {
    return { connections: this.board.connections.size, ...this.#engine.hub.stats() };
  }

  /**
   * Stops taking calls, gives the running ones up to `drainMs` (0 by default), fails the rest, and tells clients
   * to reconnect. Afterwards no timer, socket or entry remains.
   */
  async close(options: { drainMs?: number } = {}): Promise<void> {
    checkKeys("close", options, ["drainMs"]);
    checkDuration("drainMs", options.drainMs, 0);
    const { hub } = this.#engine;
    hub.pending.closing = true;
    // Sockets stay open meanwhile, and new ones are taken, because a running call's client may need to resume.
    if (options.drainMs && !this.#closing) await within(options.drainMs, hub.pending.idle());
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    if (this.#engine.cluster) this.#engine.cluster.closing = true;
    this.board.close();
    await Promise.all([this.#engine.close(), this.#endpoint.close()]);
  }

  #checkOpen(): void {
    if (this.#engine.hub.pending.closing) throw new ToolferryError("closed", "The server has closed.");
  }
}

/** A client's messages are events here, and on the other servers that follow its conversation. */
function messagesOf(engine: Engine): SwitchboardOwner {
  return {
    message({ conversation: { id }, info: listener }, data) {
      engine.cluster?.tellFollowers(id, "message", { listener, data });
      engine.events.emit("message", { conversationId: id, listener, data });
    },
    messageGap({ conversation: { id }, info: listener }, missed) {
      engine.cluster?.tellFollowers(id, "messageGap", { listener, missed });
      engine.events.emit("messageGap", { conversationId: id, listener, missed });
    },
  };
}

async function within(ms: number, work: Promise<void>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([work, new Promise((resolve) => (timer = setTimeout(resolve, ms)))]);
  clearTimeout(timer);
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
