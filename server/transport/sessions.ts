import { overLimit } from "../../protocol/limits.js";
import type { Authenticator } from "./authenticator.js";
import type { Session, SessionOwner } from "./session.js";

/** The sessions of this server's clients, by id. */
export class Sessions implements SessionOwner {
  readonly #byId = new Map<string, Session>();
  /** Sessions inside their resume window, oldest first. */
  readonly #away = new Set<Session>();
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
    this.#away.delete(session);
  }

  /** Calls `handler` whenever a client has lost its socket, resumed, changed its permissions or ended. */
  onChange(handler: (session: Session) => void): void {
    this.#onChange.push(handler);
  }

  changed(session: Session): void {
    for (const handler of this.#onChange) handler(session);
  }

  setAway(session: Session, away: boolean): void {
    if (!away) return void this.#away.delete(session);
    const { limits } = this.hook;
    const [oldest] = this.#away.add(session).size > limits.maxConnections ? this.#away : [];
    oldest?.end("expired");
    oldest?.connection?.close("limit_reached", overLimit("The number waiting to resume", "maxConnections", limits));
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
