import { timingSafeEqual } from "node:crypto";
import { nanoid } from "nanoid";
import { Acknowledger } from "../../base/wire/acknowledger.js";
import { MessageLog } from "../../base/wire/message-log.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import { nextOrder } from "../hook/delivery.js";
import { listenerKey } from "../hook/peer.js";

export type Logged = ServerFrame<"Message" | "CallUpdate" | "Gap">;

/** A session's messages, as one server gives them to the next. */
export interface Handover {
  frames: Logged[];
  /** The sequence number before the first frame. Undefined if the numbers are not yet the client's. */
  after: number | undefined;
  received: number | undefined;
}

/** What a session keeps so that it can ride out the loss of its socket. */
export class Resumption {
  secret = nanoid(32);
  readonly acks: Acknowledger;
  readonly log: MessageLog<Logged>;
  /** Listeners that the server closed, in case the client never heard. Oldest first. */
  closed: Map<string | number, ServerFrame<"ListenerClosed">> | undefined;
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

  handOver(): Handover {
    const frames = this.log.after(0).map(({ frame }) => frame);
    return { frames, after: this.#numbered ? this.log.sent - frames.length : undefined, received: this.log.received };
  }

  /** Carries on from another server. A server that has died hands nothing over, so the client is told of a gap. */
  restore(secret: string, handover: Handover | undefined): void {
    this.secret = secret;
    this.#numbered = handover?.after !== undefined;
    this.log.renumber(handover?.after ?? 0);
    this.log.received = handover?.received;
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
  }

  stop(): void {
    clearTimeout(this.#window);
    this.acks.stop();
  }
}
