import { type ClientFrame, FEATURES } from "../../protocol/frames.js";
import { overLimit } from "../../protocol/limits.js";
import type { Cluster } from "../cluster/cluster.js";
import type { Hub } from "../hook/hub.js";
import type { Listener } from "../hook/listener.js";
import type { Authenticator } from "./authenticator.js";
import { Connection, type Origin, type ServerSocket } from "./connection.js";
import type { Admitted } from "./grant.js";
import { Session } from "./session.js";

export interface SwitchboardOwner {
  message(listener: Listener, data: unknown): void;
  messageGap(listener: Listener, missed: number): void;
}

const NO_ORIGIN: Origin = { headers: {}, remoteAddress: undefined };

/** Every connection and session of a server, and which socket belongs to which client. */
export class Switchboard {
  readonly connections = new Set<Connection>();
  readonly sessions = new Map<string, Session>();
  /** Sessions inside their resume window, oldest first. */
  readonly #away = new Set<Session>();
  /** Only with a durable store. */
  cluster: Cluster | undefined;
  #closed = false;

  constructor(
    readonly hub: Hub,
    readonly authenticator: Authenticator,
    readonly owner: SwitchboardOwner,
    readonly heartbeatMs: number,
    readonly resumeWindowMs: number,
  ) {}

  accept(socket: ServerSocket, origin: Origin = NO_ORIGIN): Connection {
    const { limits } = this.hub;
    // Headers are a good part of an idle connection's memory, so they are kept only for those who read them.
    const connection = new Connection(socket, this.authenticator.needsRequest ? origin : NO_ORIGIN, this);
    this.connections.add(connection);
    if (this.#closed) connection.close("restarting", "The server is shutting down");
    else if (this.connections.size > limits.maxConnections) {
      connection.close("limit_reached", overLimit("One more connection", "maxConnections", limits));
    }
    return connection;
  }

  /** Gives an admitted socket its session: the one it resumes, or a new one. */
  welcome(connection: Connection, hello: ClientFrame<"Hello">, grant: Admitted): void {
    const features = FEATURES.filter((feature) => hello.features?.includes(feature));
    const own = (id: string | undefined): Session | undefined => {
      const session = this.sessions.get(id ?? "");
      return session?.subject === grant.subject ? session : undefined;
    };
    const claimed = own(hello.resume?.clientId);
    const resumed = claimed?.resumption?.accepts(hello.resume?.secret ?? "") ? claimed : undefined;
    if (!resumed) this.replace(own(hello.replaces));

    const session = resumed && !resumed.ended ? resumed : new Session(this, grant, features);
    this.sessions.set(session.id, session);
    connection.outbox.chunks = features.includes("chunks");
    connection.visibleBeats = features.includes("heartbeat");
    session.attach(connection);
    session.regrant(grant);

    const { resumption } = session;
    const { maxMessageBytes, maxValueBytes, maxValueItems, maxDepth } = this.hub.limits;
    connection.send({
      type: "Welcome",
      clientId: session.id,
      features,
      limits: { maxMessageBytes, maxValueBytes, maxValueItems, maxDepth },
      now: Math.floor(performance.now()),
      heartbeatMs: this.heartbeatMs,
      expiresInMs: session.expiresInMs,
      resume: resumption && {
        secret: resumption.secret,
        windowMs: resumption.windowMs,
        resumed: session === resumed,
        messages: resumption.log.received,
      },
    });
    this.hub.log.info(
      { clientId: session.id, subject: grant.subject, resumed: session === resumed },
      "client connected",
    );
  }

  /** A client that has given up on a socket says so, or calls would go on being sent into it. */
  replace(session: Session | undefined): void {
    session?.end("disconnected");
    session?.connection?.close("replaced", "The client connected again");
  }

  noteAway(session: Session): void {
    this.#away.add(session);
    const [oldest] = this.#away.size > this.hub.limits.maxConnections ? this.#away : [];
    oldest?.end("expired");
    oldest?.connection?.close(
      "limit_reached",
      overLimit("The number waiting to resume", "maxConnections", this.hub.limits),
    );
  }

  noteBack(session: Session): void {
    this.#away.delete(session);
  }

  /** Ends the sessions whose grants have been revoked. */
  enforceRevocations(): void {
    for (const session of this.sessions.values()) {
      if (!this.authenticator.isRevoked(session.grant)) continue;
      session.end("forbidden");
      session.connection?.close("revoked", "The token has been revoked");
    }
  }

  close(): void {
    this.#closed = true;
    for (const session of this.sessions.values()) {
      // Its calls are not to be cancelled: it will resume on another server.
      if (this.cluster && session.resumption) session.connected = false;
      session.end("shutdown");
    }
    for (const connection of this.connections) connection.close("restarting", "The server is shutting down");
  }
}
