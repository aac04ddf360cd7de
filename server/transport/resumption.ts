import { timingSafeEqual } from "node:crypto";
import { nanoid } from "nanoid";
import { Queue } from "../../base/queue.js";
import { Acknowledger } from "../../base/wire/acknowledger.js";
import { MessageLog } from "../../base/wire/message-log.js";
import type { Assembly, PieceReceiver } from "../../base/wire/piece-receiver.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import { nextOrder } from "../hook/delivery.js";
import { listenerKey } from "../hook/peer.js";

export type Logged = ServerFrame<"Message" | "CallUpdate" | "StopTasks" | "Gap">;

/** A handover must arrive within a second, or its messages are lost. A longer upload starts again instead. */
const MAX_HANDED_OVER_BYTES = 16 * 1024 * 1024;

/** A session's messages and unfinished uploads, as one server gives them to the next. */
export interface Handover {
  frames: Logged[];
  /** The sequence number before the first frame. Undefined if the numbers are not yet the client's. */
  after: number | undefined;
  received: number | undefined;
  /** Where `received` is not known: none of the messages that the client still holds has arrived. */
  noneArrived?: boolean | undefined;
  /** Only from a server that is still running. */
  uploads?: [id: string, Assembly][] | undefined;
}

interface Unconfirmed {
  upTo: number;
  safe: Promise<unknown>;
}

/** What a session keeps so that it can ride out the loss of its socket. */
export class Resumption {
  secret = nanoid(32);
  readonly acks: Acknowledger;
  readonly log: MessageLog<Logged>;
  /** Listeners that the server closed, in case the client never heard. Oldest first. */
  closed: Map<string | number, ServerFrame<"ListenerClosed">> | undefined;
  /** The client may forget its messages up to this number. Undefined if it is not known which of them have arrived. */
  confirmed: number | undefined = 0;
  /** The client's later messages, in runs that each wait for one thing. Only while there are any. */
  #unconfirmed: Queue<Unconfirmed> | undefined;
  #lastUnconfirmed: Unconfirmed | undefined;
  /** False after a takeover without the messages: their numbers then follow whatever the client has had. */
  #numbered = true;
  #window: NodeJS.Timeout | undefined;

  constructor(
    readonly windowMs: number,
    private readonly limits: Limits,
    sendAck: ConstructorParameters<typeof Acknowledger>[0],
  ) {
    this.acks = new Acknowledger(sendAck);
    this.log = new MessageLog(limits.maxUnsentBytes);
  }

  accepts(secret: string): boolean {
    const [given, own] = [Buffer.from(secret), Buffer.from(this.secret)];
    return given.length === own.length && timingSafeEqual(given, own);
  }

  keep(frame: Logged): void {
    this.log.append(frame, nextOrder());
  }

  get hasUnconfirmed(): boolean {
    return this.#unconfirmed !== undefined;
  }

  /**
   * Acknowledges a message of the client's, in order, once `safe` says that this server's death would not lose it. A
   * client reports a gap only for messages that were not acknowledged.
   */
  confirm(seq: number, safe: Promise<unknown> | undefined): void {
    const last = this.#lastUnconfirmed;
    if (last && (!safe || safe === last.safe)) last.upTo = seq;
    else if (!safe) this.#acknowledge(seq);
    else {
      this.#lastUnconfirmed = { upTo: seq, safe };
      this.#unconfirmed ??= new Queue();
      this.#unconfirmed.push(this.#lastUnconfirmed);
      if (!last) void this.#confirmInTurn(this.#unconfirmed);
    }
  }

  /** For a client that has sent a message twice. */
  repeatAcknowledgement(): void {
    this.acks.messages(this.confirmed ?? 0);
  }

  /** `inDoubt` says that some of the client's messages arrived here and will go no further. */
  handOver(inDoubt: boolean, pieces?: PieceReceiver): Handover {
    const frames = this.log.after(0).map(({ frame }) => frame);
    const after = this.#numbered ? this.log.sent - frames.length : undefined;
    const uploaded = pieces?.unfinished().reduce((sum, { offset }) => sum + offset, 0) ?? 0;
    const uploads = pieces && uploaded <= MAX_HANDED_OVER_BYTES ? [...pieces.assemblies] : undefined;
    if (inDoubt) return { frames, after, received: undefined, uploads };
    const { received } = this.log;
    return { frames, after, received, noneArrived: received === undefined && this.confirmed === 0, uploads };
  }

  /** Carries on from another server. A server that has died hands nothing over, so the client is told of a gap. */
  restore(secret: string, handover: Handover | undefined, pieces: PieceReceiver): void {
    for (const [id, assembly] of handover?.uploads ?? []) pieces.assemblies.set(id, assembly);
    this.secret = secret;
    this.#numbered = handover?.after !== undefined;
    this.log.renumber(handover?.after ?? 0);
    this.log.received = handover?.received;
    this.confirmed = handover?.noneArrived ? 0 : handover?.received;
    for (const frame of handover?.frames ?? [{ type: "Gap" } as const]) this.keep(frame);
  }

  noteClosed(frame: ServerFrame<"ListenerClosed">): void {
    this.closed ??= new Map();
    const [oldest] = this.closed.set(listenerKey(frame), frame).keys();
    if (oldest !== undefined && this.closed.size > this.limits.maxListenersPerConnection) this.closed.delete(oldest);
  }

  /** A socket that comes and goes without reconciling does not extend a window that is open. */
  openWindow(expired: () => void): void {
    this.acks.take();
    this.#window ??= setTimeout(expired, this.windowMs);
  }

  /** The client is back, and has had this many messages. */
  closeWindow(messages: number): void {
    clearTimeout(this.#window);
    this.#window = undefined;
    if (!this.#numbered) this.log.renumber(messages);
    this.#numbered = true;
    // A client that was told no number has dropped the messages that were in doubt.
    this.confirmed ??= 0;
  }

  stop(): void {
    clearTimeout(this.#window);
    this.acks.stop();
    this.#unconfirmed = this.#lastUnconfirmed = undefined;
  }

  async #confirmInTurn(runs: Queue<Unconfirmed>): Promise<void> {
    for (let run = runs.shift(); run; run = runs.shift()) {
      await run.safe;
      if (this.#unconfirmed !== runs) return;
      this.#acknowledge(run.upTo);
    }
    this.#unconfirmed = this.#lastUnconfirmed = undefined;
  }

  #acknowledge(upTo: number): void {
    this.confirmed = upTo;
    this.acks.messages(upTo);
  }
}
