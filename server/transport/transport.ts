import type { Logger } from "../../base/log.js";
import { INFLATES_AT_ONCE } from "../../base/wire/deflate.js";
import { ToolferryError } from "../../protocol/errors.js";
import { type ClientFrame, FEATURES } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Hook } from "../hook/hook.js";
import type { Listener } from "../hook/listener.js";
import type { Pending } from "../hook/pending.js";
import type { Access } from "./access.js";
import { whoMayStay } from "./admission.js";
import type { Authenticator } from "./authenticator.js";
import { Connection, type ConnectionOwner, type Origin, type ServerSocket } from "./connection.js";
import type { DeviceDesk } from "./device-desk.js";
import type { OtherServers } from "./other-servers.js";
import type { QuotaSource } from "./quotas.js";
import type { Receiver } from "./receive.js";
import { Scheduler } from "./scheduler.js";
import { Session } from "./session.js";
import type { Sessions } from "./sessions.js";
import { Tenants } from "./tenants.js";

interface TransportParts {
  hook: Pick<Hook, "limits" | "log" | "pending">;
  sessions: Sessions;
  receiver: Receiver;
  authenticator: Authenticator;
  devices: DeviceDesk;
  /** Only with a durable store. */
  others: OtherServers | undefined;
  heartbeatMs: number;
  quotas: QuotaSource | undefined;
}

const NO_ORIGIN: Origin = { headers: {}, remoteAddress: undefined };

/** Takes a server's sockets, and gives each the session of its client. */
export class Transport implements ConnectionOwner {
  readonly connections = new Set<Connection>();
  readonly scheduler = new Scheduler(this.connections);
  readonly tenants: Tenants;
  readonly limits: Limits;
  readonly log: Logger;
  readonly heartbeatMs: number;
  readonly sessions: Sessions;
  readonly receiver: Receiver;
  readonly authenticator: Authenticator;
  readonly #devices: DeviceDesk;
  readonly #pending: Pending;
  readonly #others: OtherServers | undefined;
  #closed = false;

  constructor({ devices, hook, sessions, receiver, authenticator, others, heartbeatMs, quotas }: TransportParts) {
    this.tenants = new Tenants(quotas);
    this.limits = hook.limits;
    this.log = hook.log;
    this.heartbeatMs = heartbeatMs;
    this.sessions = sessions;
    this.receiver = receiver;
    this.authenticator = authenticator;
    this.#devices = devices;
    this.#pending = hook.pending;
    this.#others = others;
  }

  get busy(): boolean {
    return this.#pending.count > 1 || this.#others !== undefined;
  }

  accept(socket: ServerSocket, origin: Origin = NO_ORIGIN): Connection {
    // Headers are a good part of an idle connection's memory, so they are kept only if `authenticate` may read them.
    const connection = new Connection(socket, this.authenticator.needsRequest ? origin : NO_ORIGIN, this);
    this.connections.add(connection);
    if (this.#closed) connection.close("restarting", "The server is shutting down");
    else if (this.connections.size > this.limits.maxConnections) {
      connection.close("limit_reached", overLimit("One more connection", "maxConnections", this.limits));
    }
    return connection;
  }

  async greet(connection: Connection, hello: ClientFrame<"Hello">): Promise<void> {
    const access = await this.authenticator.admit({ ...connection.origin, token: hello.token });
    if (connection.open && this.#others) await this.#others.beforeWelcome(hello, access);
    const claimed = this.sessions.get(hello.resume?.clientId ?? "");
    const own = claimed?.subject === access.subject ? claimed : undefined;
    const mayStay = await whoMayStay({ devices: this.#devices }, own, access);
    // The token may have been revoked while the application's test ran.
    if (this.authenticator.isRevoked(access)) throw new ToolferryError("revoked", "The token has been revoked.");
    if (connection.open) this.#welcome(connection, hello, access, mayStay);
  }

  /** Welcomes no more clients. */
  refuseNew(): void {
    this.#closed = true;
    for (const each of this.connections) if (!each.session) each.close("restarting", "The server is shutting down");
  }

  close(): void {
    this.#closed = true;
    for (const session of this.sessions.values()) {
      // A client that will resume on another server must not be told to cancel its calls.
      if (this.#others && session.resumption) session.connected = false;
      session.end("shutdown");
    }
    for (const connection of this.connections) connection.close("restarting", "The server is shutting down");
    this.scheduler.close();
    this.tenants.clear();
  }

  /** Gives an admitted socket its session: the one that it resumes, or a new one. */
  #welcome(
    connection: Connection,
    hello: ClientFrame<"Hello">,
    access: Access,
    mayStay: (listener: Listener) => boolean,
  ): void {
    const { sessions } = this;
    const features = FEATURES.filter(
      (feature) => hello.features?.includes(feature) && (feature !== "deflate" || INFLATES_AT_ONCE),
    );
    const own = (id: string | undefined): Session | undefined => {
      const session = sessions.get(id ?? "");
      return session?.subject === access.subject ? session : undefined;
    };
    const claimed = own(hello.resume?.clientId);
    const resumed = claimed?.resumption?.accepts(hello.resume?.secret ?? "") ? claimed : undefined;
    if (!resumed) sessions.replace(own(hello.replaces));
    connection.belongTo(this.tenants.join(access.subject, resumed?.connection !== undefined));
    const session = resumed && !resumed.ended ? resumed : new Session(sessions, access, features);
    sessions.add(session);
    connection.outbox.agree(features, performance.now() - connection.openedAt);
    connection.visibleBeats = features.includes("heartbeat");
    session.attach(connection);
    session.setAccess(access, mayStay);

    const { resumption } = session;
    const { maxMessageBytes, maxValueBytes, maxValueItems, maxObjectKeys, maxDepth } = this.limits;
    connection.send({
      type: "Welcome",
      clientId: session.id,
      features,
      limits: { maxMessageBytes, maxValueBytes, maxValueItems, maxObjectKeys, maxDepth },
      now: Math.floor(performance.now()),
      heartbeatMs: this.heartbeatMs,
      expiresInMs: session.expiresInMs,
      resume: resumption && {
        secret: resumption.secret,
        windowMs: resumption.windowMs,
        resumed: session === resumed,
        messages: resumption.confirmed,
        unfinished: session === resumed ? session.pieces.unfinished() : undefined,
      },
    });
    this.log.info({ clientId: session.id, subject: access.subject, resumed: session === resumed }, "client connected");
  }
}
