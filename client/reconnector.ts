import { CAN_DEFLATE } from "../base/wire/deflate.js";
import { ToolferryError } from "../protocol/errors.js";
import { FEATURES, type Frame, type ServerFrame } from "../protocol/frames.js";
import type { Backoff } from "./backoff.js";
import type { Connection, ConnectionOwner } from "./connection.js";
import { Dial, type DialOptions } from "./dial.js";
import type { Keeper } from "./keeper.js";
import { Session, type SessionOwner } from "./session.js";

export interface ReconnectorOwner extends SessionOwner, Pick<ConnectionOwner, "frame" | "invalid"> {
  /** Only with `state`. */
  readonly keeper: Keeper | undefined;
  /** A new connection is ready. `session` is the previous connection's session only if `resumed`. */
  connected(session: Session, connection: Connection, welcome: ServerFrame<"Welcome">, resumed: boolean): void;
  /** The connection was lost or an attempt failed, and another attempt will follow. */
  reconnecting(error: ToolferryError, retryInMs: number): void;
  /** The session and its ledger were dropped. `messagesInDoubt` says that some sent messages may not have arrived. */
  sessionDropped(messagesInDoubt: boolean): void;
  /** There will be no more attempts. */
  gaveUp(error: ToolferryError): void;
}

/** Keeps a connection to the server: dials, resumes the session or starts a new one, and knows when to stop trying. */
export class Reconnector implements ConnectionOwner {
  session: Session | undefined;
  #dial: Dial | undefined;
  /** The waits between attempts: those of `waitForServer` until the first `Welcome`, and then `backoff`. */
  #waits: Backoff | undefined;
  #stopped = false;
  /** The id of the last session that this client dropped. The next `Hello` tells the server to drop it too. */
  #dropped: string | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #window: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly options: DialOptions,
    private readonly backoff: Backoff | undefined,
    private readonly owner: ReconnectorOwner,
  ) {}

  get connection(): Connection | undefined {
    return this.session?.connection;
  }

  get busy(): boolean {
    return (this.session?.running ?? 0) > 0;
  }

  /** Makes the first attempt. Without `waits`, its failure is final. */
  start(waits: Backoff | undefined): void {
    this.#waits = waits;
    this.#attempt();
  }

  #attempt(): void {
    const { keeper } = this.owner;
    // The server need not hold calls for a client that will never come back.
    const features = FEATURES.filter(
      (each) => (each !== "resume" || this.backoff || keeper) && (each !== "deflate" || CAN_DEFLATE),
    );
    const identity = () => {
      const { id, resume } = this.session ?? {};
      if (id && resume) return { features, resume: { clientId: id, secret: resume.secret } };
      return { features, resume: keeper?.resume, replaces: this.#dropped };
    };
    this.#dial = new Dial(this.options, identity, this, (error) => this.#failed(error));
  }

  rider(): Frame | undefined {
    return this.session?.acks.take();
  }

  frame(frame: ServerFrame): void {
    this.owner.frame(frame);
  }

  invalid(frame: Record<string, unknown>, problem: string): void {
    this.owner.invalid(frame, problem);
  }

  welcomed(connection: Connection, welcome: ServerFrame<"Welcome">): void {
    const resumed = welcome.resume?.resumed === true;
    if (resumed && (this.session?.id ?? this.owner.keeper?.resume?.clientId) !== welcome.clientId) {
      // This client's resume window ended while `Welcome` was on its way. Its ledger is gone, so it cannot resume.
      return this.#dial?.fail(new ToolferryError("disconnected", "The resume came too late."));
    }
    this.#dial?.succeed();
    this.#dial = undefined;
    this.#waits = this.backoff;
    this.backoff?.welcomed();
    clearTimeout(this.#window);
    if (!resumed) this.#forget("the server did not resume this client");
    if (this.#stopped) return connection.dead();
    this.session ??= new Session(connection, welcome, this.owner);
    this.owner.keeper?.welcomed(this.session, welcome);
    this.owner.connected(this.session, connection, welcome, resumed);
  }

  lost(connection: Connection, error: ToolferryError): void {
    if (this.#dial?.owns(connection)) return this.#dial.fail(error);
    const { session } = this;
    if (!session || connection !== session.connection) return;
    session.detach();
    const forget = (): void => this.#forget("the connection was lost");
    if (session.resume) this.#window = setTimeout(forget, session.resume.windowMs);
    else forget();
    this.#failed(error);
  }

  /** Sends `Goodbye`, so that the server does not wait for a resume. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#retry);
    this.#dial?.abandon();
    const { connection } = this;
    this.owner.keeper?.stop(connection !== undefined);
    this.#forget("the client closed");
    connection?.outbox.flushForClose();
    connection?.outbox.sendAhead({ type: "Goodbye" });
    await connection?.close("normal", "Goodbye");
  }

  #failed(error: ToolferryError): void {
    this.#dial = undefined;
    if (this.#stopped) return;
    const delay = this.#waits?.delayAfter(error, this.session?.resume?.windowMs);
    if (delay === undefined) return this.owner.gaveUp(error);
    this.#retry = setTimeout(() => this.#attempt(), delay);
    this.owner.reconnecting(error, delay);
  }

  #forget(reason: string): void {
    const { session } = this;
    clearTimeout(this.#window);
    if (!session) return;
    this.session = undefined;
    this.#dropped = session.id;
    session.end(reason);
    if (!this.#stopped) this.owner.sessionDropped(session.messagesInDoubt);
  }
}
