import { DecodeError } from "../../base/codec/codec.js";
import { codecs } from "../../base/codec/index.js";
import { errorFields, type Logger } from "../../base/log.js";
import { sizeOf } from "../../base/values.js";
import { inflateAtOnce } from "../../base/wire/deflate.js";
import type { Queued } from "../../base/wire/frame-queue.js";
import { startHeartbeat } from "../../base/wire/heartbeat.js";
import { Inbox } from "../../base/wire/inbox.js";
import { Outbox } from "../../base/wire/outbox.js";
import type { Piece } from "../../base/wire/pieces.js";
import type { Socket } from "../../base/wire/socket.js";
import { type CloseCause, closeCause, closeCodes, closeReason } from "../../protocol/close-codes.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame, Frame, ServerFrame } from "../../protocol/frames.js";
import { type Limits, overLimit } from "../../protocol/limits.js";
import type { Credentials } from "./access.js";
import { FRAME_CHECKS } from "./frame-checks.js";
import { Intake } from "./intake.js";
import type { Scheduler } from "./scheduler.js";
import type { Session } from "./session.js";
import type { Tenant, Tenants } from "./tenants.js";

/** A socket that the server has accepted. */
export interface ServerSocket extends Socket {
  /** A WebSocket ping, which every client answers unasked. */
  ping(): void;
  pause(): void;
  resume(): void;
}

export type Origin = Omit<Credentials, "token">;

/** The transport, as a connection sees it. */
export interface ConnectionOwner {
  readonly limits: Limits;
  readonly log: Logger;
  readonly heartbeatMs: number;
  /** Whether more frames are likely to follow soon, so that waiting to send them together pays. */
  readonly busy: boolean;
  /** Checks the credentials, and gives the connection its session unless it has closed meanwhile. */
  greet(connection: Connection, hello: ClientFrame<"Hello">): Promise<void>;
  readonly receiver: {
    stepsBefore(frame: ClientFrame<"Listen">): (() => void)[];
    receive(session: Session, frame: ClientFrame): void;
    receiveInvalid(session: Session, frame: Record<string, unknown>, problem: string, tooLarge: boolean): void;
  };
  readonly connections: Set<Connection>;
  readonly scheduler: Scheduler;
  readonly tenants: Tenants;
}

/** After these the client's state cannot be trusted or used again, so it is not kept for a resume. */
const FINAL: readonly (CloseCause | undefined)[] = ["bad_message", "message_too_large", "revoked"];

/** One socket: its greeting, its heartbeat, and its read and write paths. What outlives it is in `Session`. */
export class Connection {
  readonly outbox: Outbox;
  session: Session | undefined;
  open = true;
  /** When the server answered the upgrade, which is a round trip before `Hello` can arrive. */
  readonly openedAt = Math.floor(performance.now());
  /** Whether its `Hello` has come. */
  greeted = false;
  /** Whether the client wants heartbeats as frames, since a browser cannot see WebSocket pings. */
  visibleBeats = false;
  readonly #inbox: Inbox<ClientFrame>;
  readonly #intake: Intake;
  /** First the wait for `Hello`, then the heartbeat. */
  #timer: NodeJS.Timeout;
  #messagesRead = 0;
  #piecesRead = 0;
  /** Bytes queued, other than calls, since the socket last kept up. */
  #backlog = 0;

  constructor(
    private readonly socket: ServerSocket,
    readonly origin: Origin,
    private readonly owner: ConnectionOwner,
  ) {
    const { limits } = owner;
    const codec = socket.protocol === codecs.msgpack.subprotocol ? codecs.msgpack : codecs.json;
    this.outbox = new Outbox(socket, codec, limits, this);
    this.#inbox = new Inbox(codec, FRAME_CHECKS, limits, this);
    this.#intake = new Intake(socket, owner.scheduler, this);
    const late = (): void => {
      const what = this.greeted ? "The server's check of the credentials" : "The wait for Hello";
      this.close("silent", overLimit(what, "helloTimeoutMs", limits));
    };
    this.#timer = setTimeout(late, limits.helloTimeoutMs);
    socket.start(this);
  }

  get busy(): boolean {
    return this.session !== undefined && this.owner.busy;
  }

  get joining(): boolean {
    return this.session !== undefined && this.session.pieces.assemblies.size > 0;
  }

  get signsOfLife(): number {
    return this.socket.bytesRead + this.#messagesRead + this.outbox.drains;
  }

  rider(): Frame | undefined {
    return this.session?.rider();
  }

  send(frame: ServerFrame): Queued {
    const { congested } = this.outbox;
    const queued = this.outbox.send(frame);
    if (frame.type !== "ToolCallForward") this.#noteBacklog(congested, queued.size);
    return queued;
  }

  sendAhead(frame: ServerFrame): void {
    // These go straight into the socket, where the outbox sees no congestion until it has a frame of its own.
    this.#noteBacklog(this.outbox.unsentBytes > 0, sizeOf(frame));
    this.outbox.sendAhead(frame);
  }

  message(data: Uint8Array | string, binary: boolean): void {
    if (!this.open) return;
    if (!this.greeted && data.length > this.owner.limits.maxHelloBytes) return this.refuseLongHello();
    this.inTurn(data.length, () => this.#inbox.receive(data, binary));
  }

  /** Does the work for something that the client has sent, after what it sent before and within its quotas. */
  inTurn(bytes: number, work: () => void): void {
    if (!this.open) return;
    this.#messagesRead++;
    this.#intake.message(bytes, work);
  }

  frame(frame: ClientFrame): void {
    // Like a chunk, a piece is joined as it is read, so that the joined frame takes the place of its last piece.
    if (frame.type === "Piece" && this.session) return this.#piece(this.session, frame);
    const steps = frame.type === "Listen" ? this.owner.receiver.stepsBefore(frame) : undefined;
    if (steps) for (const step of steps) this.#intake.defer(step, 0);
    if (this.#intake.admitFrame()) this.#handle(frame);
    else this.#intake.defer(() => this.#handle(frame), 1);
  }

  invalid(frame: Record<string, unknown>, problem: string, tooLarge: boolean): void {
    const refuse = (): void => {
      if (this.session) this.owner.receiver.receiveInvalid(this.session, frame, problem, tooLarge);
      else this.close("bad_message", problem);
    };
    if (this.#intake.admitFrame()) refuse();
    else this.#intake.defer(refuse, 1);
  }

  #handle(frame: ClientFrame): void {
    if (frame.type === "Ping") this.#pong(frame);
    else if (frame.type === "PieceAck" && this.session) this.outbox.acknowledged(frame.pieces);
    else if (frame.type === "PieceDrop" && this.session) this.session.pieces.assemblies.delete(frame.id);
    else if (this.session) this.owner.receiver.receive(this.session, frame);
    else if (frame.type === "Hello") this.hold(() => this.#greet(frame));
    else this.close("bad_message", "The first frame must be Hello");
  }

  /** From now on, what the client sends is charged to this subject. */
  belongTo(tenant: Tenant): void {
    this.#intake.tenant = tenant;
  }

  refuseLongHello(): void {
    this.close("message_too_large", overLimit("What came before Hello", "maxHelloBytes", this.owner.limits));
  }

  beat(): void {
    // While the server has paused the socket, silence is not the client's fault.
    if (this.#intake.behind) this.#messagesRead++;
    this.socket.ping();
    if (this.session?.connected) this.outbox.dropKept();
    if (this.visibleBeats) this.outbox.sendAhead({ type: "Ping" });
  }

  dead(): void {
    this.close("silent", "No sign of life for three heartbeats");
    this.socket.terminate();
  }

  close(cause: CloseCause, message: string): void {
    if (!this.open) return;
    this.outbox.flushForClose();
    this.socket.close(closeCodes[cause], closeReason(message));
    this.#end(closeCodes[cause], FINAL.includes(cause));
  }

  closed(code: number): void {
    const end = (): void => this.#end(code, FINAL.includes(closeCause(code)));
    // What a welcomed client sent before it closed still counts.
    if (this.session && this.#intake.hasUnread) this.inTurn(0, end);
    else end();
  }

  #end(code: number, final: boolean): void {
    if (!this.open) return;
    this.open = false;
    clearTimeout(this.#timer);
    this.outbox.close();
    this.#intake.close();
    if (this.#intake.tenant) this.owner.tenants.leave(this.#intake.tenant);
    this.owner.connections.delete(this);
    this.owner.log.info({ clientId: this.session?.id, code }, "connection closed");
    this.session?.lost(this, final);
  }

  /** A client that lets other frames than calls pile up without bound is dropped. */
  #noteBacklog(congested: boolean, size: number): void {
    const { limits } = this.owner;
    this.#backlog = congested ? this.#backlog + size : 0;
    if (this.#backlog > limits.maxUnsentBytes && this.outbox.unsentBytes > limits.maxUnsentBytes) {
      // Not at once, because the hook may be in the middle of a call.
      queueMicrotask(() => this.close("limit_reached", overLimit("The backlog", "maxUnsentBytes", limits)));
    }
  }

  #piece({ pieces }: Session, piece: Piece): void {
    this.sendAhead({ type: "PieceAck", pieces: ++this.#piecesRead });
    const block = pieces.take(piece, this.#inbox);
    if (!block) return;
    const { inflated = 0 } = piece;
    // A subject's quota counts unpacked bytes, which are what the server has to handle.
    this.#intake.tenant?.bytes.spend(inflated - block.length);
    pieces.inflated(piece, inflateAtOnce(block, inflated), this.#inbox);
  }

  #pong({ id }: ClientFrame<"Ping">): void {
    // In order, so that a Pong also says that every earlier cancellation has arrived.
    const pong = (): void => void (this.open && this.send({ type: "Pong", id, now: Math.floor(performance.now()) }));
    const listens = this.session?.listenQueue;
    if (!listens) return pong();
    // A client takes a Pong to mean that its listeners are registered.
    listens.afterSettled(pong);
    const room = listens.room();
    if (room) this.hold(() => room);
  }

  /** Reads no further frame until `work` is done, so that frames still take effect in order. */
  hold(work: () => Promise<void>): void {
    this.#intake.hold(work);
  }

  async #greet(hello: ClientFrame<"Hello">): Promise<void> {
    this.greeted = true;
    await this.owner.greet(this, hello);
    if (!this.open) return;
    clearTimeout(this.#timer);
    this.#timer = startHeartbeat(this.owner.heartbeatMs, this);
  }

  failed(error: unknown): void {
    if (error instanceof DecodeError) this.close(error.tooLarge ? "message_too_large" : "bad_message", error.message);
    else if (error instanceof ToolferryError && error.code in closeCodes)
      this.close(error.code as CloseCause, error.message);
    else {
      this.owner.log.error({ clientId: this.session?.id, ...errorFields(error) }, "a frame could not be handled");
      this.close("internal_error", "The server failed to handle a frame");
    }
  }
}
