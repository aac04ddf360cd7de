import { type Codec, DecodeError } from "../base/codec/codec.js";
import { INFLATES_AT_ONCE, inflate, inflateAtOnce } from "../base/wire/deflate.js";
import { startHeartbeat } from "../base/wire/heartbeat.js";
import { Inbox } from "../base/wire/inbox.js";
import { Outbox } from "../base/wire/outbox.js";
import { PieceReceiver } from "../base/wire/piece-receiver.js";
import type { Piece } from "../base/wire/pieces.js";
import { isPlainForward } from "../base/wire/plain-forward.js";
import type { Socket } from "../base/wire/socket.js";
import { type CloseCause, closeCause, closeCodes, closeReason } from "../protocol/close-codes.js";
import { describeThrown, ToolferryError } from "../protocol/errors.js";
import { serverShapes } from "../protocol/frame-shapes.js";
import type { ClientFrame, Frame, ServerFrame } from "../protocol/frames.js";
import { defaultLimits, type WireLimits } from "../protocol/limits.js";
import { type Moment, moment, ServerClock } from "./server-clock.js";

const CHECKS = new Map(Object.entries(serverShapes).map(([type, shape]) => [type, { shape, passes: isPlainForward }]));
/** How long the server has to answer our close frame. */
const CLOSE_WAIT_MS = 1000;

/** Receives a connection's frames, and is told when the connection is ready or lost. */
export interface ConnectionOwner {
  readonly busy: boolean;
  rider(): Frame | undefined;
  welcomed(connection: Connection, welcome: ServerFrame<"Welcome">): void;
  frame(frame: ServerFrame): void;
  invalid(frame: Record<string, unknown>, problem: string): void;
  lost(connection: Connection, error: ToolferryError): void;
}

/** One socket to the server: its handshake, its heartbeat, and its read and write paths. */
export class Connection {
  readonly outbox: Outbox;
  readonly clock = new ServerClock();
  limits: WireLimits = defaultLimits;
  open = true;
  /** A resumed session puts its own here, which holds what arrived on earlier sockets. */
  pieces = new PieceReceiver();
  readonly #inbox: Inbox<ServerFrame>;
  readonly #helloSentAt = moment();
  #welcomed = false;
  #heartbeat: ReturnType<typeof setInterval> | undefined;
  #messagesRead = 0;
  #piecesRead = 0;
  /** What has arrived behind a block that is being unpacked. */
  #held: (() => void)[] | undefined;
  #pings = 0;
  #pinged = false;
  readonly #awaitingPong = new Map<number, { at: Moment; answered?: () => void; lost?: () => void }>();
  #socketClosed: (() => void) | undefined;

  constructor(
    private readonly socket: Socket,
    codec: Codec,
    hello: ClientFrame<"Hello">,
    private readonly owner: ConnectionOwner,
  ) {
    this.outbox = new Outbox(socket, codec, this.limits, owner);
    this.#inbox = new Inbox(codec, CHECKS, this.limits, this);
    socket.start(this);
    socket.send(codec.encode([hello]), codec.binary);
  }

  get signsOfLife(): number {
    return this.socket.bytesRead + this.#messagesRead;
  }

  /**
   * Pings the server. `answered` is called once all that the server sent earlier has been read and `clock` is updated.
   */
  roundTrip(answered?: () => void): void {
    const id = ++this.#pings;
    this.#awaitingPong.set(id, { at: moment(), answered });
    this.outbox.sendAhead({ type: "Ping", id });
  }

  /** Resolves once the server has read every `Listen`, `Unlisten` and `ToolStatus` so far, or the socket is gone. */
  caughtUp(): Promise<void> {
    return new Promise((resolve) => {
      const id = ++this.#pings;
      this.#awaitingPong.set(id, { at: moment(), answered: resolve, lost: resolve });
      this.outbox.send({ type: "Ping", id });
    });
  }

  message(data: Uint8Array | string, binary: boolean): void {
    if (!this.open) return;
    this.#messagesRead++;
    const corked = this.outbox.cork();
    try {
      this.#inbox.receive(data, binary);
      if (corked) this.outbox.uncork();
    } catch (error) {
      this.#fail(error);
    }
  }

  frame(frame: ServerFrame): void {
    if (frame.type === "PieceAck") return this.outbox.acknowledged(frame.pieces);
    if (this.#held) this.#held.push(() => this.frame(frame));
    else if (frame.type === "Welcome") this.#welcome(frame);
    else if (!this.#welcomed) throw new DecodeError("the first frame must be Welcome");
    else if (frame.type === "Ping") {
      this.#pinged = true;
      this.outbox.sendAhead({ type: "Pong", id: frame.id });
    } else if (frame.type === "Pong") this.#pong(frame);
    else if (frame.type === "Piece") this.#piece(frame);
    else if (frame.type === "PieceDrop") this.pieces.assemblies.delete(frame.id);
    else this.owner.frame(frame);
  }

  invalid(frame: Record<string, unknown>, problem: string): void {
    if (!this.#welcomed) throw new DecodeError(problem);
    if (this.#held) this.#held.push(() => this.invalid(frame, problem));
    else this.owner.invalid(frame, problem);
  }

  beat(): void {
    // During a long download the server's pings queue behind the data, so the client sends a pong without being pinged.
    if (this.clock.stale && this.#awaitingPong.size === 0) this.roundTrip();
    else if (!this.#pinged) this.outbox.sendAhead({ type: "Pong" });
    this.#pinged = false;
    this.outbox.dropKept();
  }

  dead(): void {
    this.#end(new ToolferryError("silent", "The server has been silent for three heartbeats."));
    this.socket.terminate();
  }

  /** Resolves when the socket has closed. */
  close(cause: CloseCause, message: string): Promise<void> {
    if (!this.open) return Promise.resolve();
    this.outbox.flushForClose();
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.closed(closeCodes[cause], ""), CLOSE_WAIT_MS);
      this.#socketClosed = () => {
        clearTimeout(timer);
        this.socket.terminate();
        resolve();
      };
      this.socket.close(closeCodes[cause], closeReason(message));
      this.#end(new ToolferryError(cause, message));
    });
  }

  closed(code: number, reason: string): void {
    this.#socketClosed?.();
    if (this.#held) return void this.#held.push(() => this.closed(code, reason));
    const message = reason ? `${reason.replace(/\.$/, "")}.` : `The connection was lost (close code ${code}).`;
    this.#end(new ToolferryError(closeCause(code) ?? "disconnected", message));
  }

  #fail(error: unknown): void {
    const cause = error instanceof DecodeError ? "bad_message" : "internal_error";
    void this.close(cause, `The server's message cannot be used: ${describeThrown(error)}`);
  }

  #piece(piece: Piece): void {
    this.outbox.sendAhead({ type: "PieceAck", pieces: ++this.#piecesRead });
    const block = this.pieces.take(piece, this.#inbox);
    if (!block) return;
    if (INFLATES_AT_ONCE) this.pieces.inflated(piece, inflateAtOnce(block, piece.inflated ?? 0), this.#inbox);
    else this.#inflate(piece, block).catch((error) => this.#fail(error));
  }

  /** A browser can only unpack asynchronously, so later frames are held meanwhile, to keep their order. */
  async #inflate(piece: Piece, block: Uint8Array): Promise<void> {
    const held: (() => void)[] = [];
    this.#held = held;
    const data = await inflate(block, piece.inflated ?? 0);
    this.#held = undefined;
    if (this.open) this.pieces.inflated(piece, data, this.#inbox);
    for (const receive of held) if (this.open) receive();
  }

  #end(error: ToolferryError): void {
    if (!this.open) return;
    this.open = false;
    clearInterval(this.#heartbeat);
    this.outbox.close();
    this.owner.lost(this, error);
    for (const { lost } of this.#awaitingPong.values()) lost?.();
  }

  #welcome(welcome: ServerFrame<"Welcome">): void {
    if (this.#welcomed) return;
    this.#welcomed = true;
    this.limits = welcome.limits ?? this.limits;
    this.outbox.limits = this.#inbox.limits = this.limits;
    this.outbox.agree(welcome.features ?? [], performance.now() - this.#helloSentAt.monotonic);
    this.outbox.resume(welcome.resume?.unfinished);
    this.clock.set(welcome.now ?? 0, this.#helloSentAt);
    if (welcome.heartbeatMs) this.#heartbeat = startHeartbeat(welcome.heartbeatMs, this);
    this.owner.welcomed(this, welcome);
  }

  #pong({ id = 0, now }: ServerFrame<"Pong">): void {
    const asked = this.#awaitingPong.get(id);
    if (!asked) return;
    this.#awaitingPong.delete(id);
    if (now !== undefined) this.clock.set(now, asked.at);
    asked.answered?.();
  }
}
