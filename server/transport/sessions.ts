import { overLimit } from "../../protocol/limits.js";
import type { Authenticator } from "./authenticator.js";
import type { Session, SessionOwner } from "./session.js";

/** No quota counts a client that is away, so one subject could otherwise fill the memory with half-sent results. */
const MAX_AWAY_UPLOADERS = 4;

/** The sessions of this server's clients, by id. */
export class Sessions implements SessionOwner {
  readonly #byId = new Map<string, Session>();
  /** Sessions inside their resume window, oldest first. */
  readonly #away = new Set<Session>();
  /** By subject: those among them that left an upload unfinished, oldest first. */
  readonly #awayUploaders = new Map<string, Set<Session>>();
  readonly #onChange: ((session: Session) => void)[] = [];

  constructor(
    readonly hook: SessionOwner["hook"],
    readonly resumeWindowMs: number,
  ) {}

  get(id: string): Session | undefined {
    return this.#byId.get(id);
  }

  has(id: string): boolean {
    return this.#byId.has(id);
  }

  values(): Iterable<Session> {
    return this.#byId.values();
  }

  add(session: Session): void {
    this.#byId.set(session.id, session);
  }

  remove(session: Session): void {
    this.#byId.delete(session.id);
    this.setAway(session, false);
  }

  /** Calls `handler` whenever a client has lost its socket, resumed, changed its permissions or ended. */
  onChange(handler: (session: Session) => void): void {
    this.#onChange.push(handler);
  }

  changed(session: Session): void {
    for (const handler of this.#onChange) handler(session);
  }

  setAway(session: Session, away: boolean): void {
    this.#countUploads(session, away && session.hasUploads);
    if (!away) return void this.#away.delete(session);
    const { limits } = this.hook;
    const [oldest] = this.#away.add(session).size > limits.maxConnections ? this.#away : [];
    oldest?.end("expired");
    oldest?.connection?.close("limit_reached", overLimit("The number waiting to resume", "maxConnections", limits));
  }

  #countUploads(session: Session, kept: boolean): void {
    const uploaders = this.#awayUploaders.get(session.subject) ?? new Set();
    if (kept) this.#awayUploaders.set(session.subject, uploaders.add(session));
    else if (uploaders.delete(session) && uploaders.size === 0) this.#awayUploaders.delete(session.subject);
    for (const oldest of uploaders) {
      if (uploaders.size <= MAX_AWAY_UPLOADERS) break;
      // A client that is resuming has been told where to go on from.
      if (!oldest.connection && uploaders.delete(oldest)) oldest.dropUploads();
    }
  }

  /** Ends a session that its client has given up. Calls would otherwise go on being sent into its socket. */
  replace(session: Session | undefined): void {
    session?.end("disconnected");
    session?.connection?.close("replaced", "The client connected again");
  }

  /** Ends the sessions whose tokens have been revoked. */
  enforceRevocations(authenticator: Authenticator): void {
    for (const session of this.#byId.values()) {
      if (!authenticator.isRevoked(session.access)) continue;
      session.end("forbidden");
      session.connection?.close("revoked", "The token has been revoked");
    }
  }
}
