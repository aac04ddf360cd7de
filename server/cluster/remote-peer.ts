import { sizeOf } from "../../base/values.js";
import type { Feature } from "../../protocol/frames.js";
import { overLimit } from "../../protocol/limits.js";
import { nextOrder } from "../hook/delivery.js";
import type { Listener } from "../hook/listener.js";
import { type Peer, type PeerFrame, type Permission, Tickets } from "../hook/peer.js";
import { queuedSize } from "./overflow.js";
import type { Peering } from "./peering.js";
import type { Letters } from "./post.js";
import type { ListenerRecord } from "./presence.js";

/** After this much in messages, a sender that awaits them is made to wait for the client. */
const PACE_BYTES = 1024 * 1024;

/** A client whose socket is on another server, or was on one that has died. */
export class RemotePeer implements Peer {
  readonly remote = true;
  readonly tickets = new Tickets();
  connected = false;
  /** Messages and cancellations wait here while the client is away, since it is not known where it will come back. */
  #held: { frame: PeerFrame; order: number }[] = [];
  #heldBytes = 0;
  #overflowed = false;
  #unpacedBytes = 0;
  #pacing: Promise<void> | undefined;

  constructor(
    private readonly parts: Peering,
    public node: string,
    public record: ListenerRecord,
  ) {}

  get subject(): string {
    return this.record.subject;
  }

  get can(): readonly Permission[] {
    return this.record.can;
  }

  get usesTickets(): boolean {
    return this.record.usesTickets;
  }

  get handlesApprovals(): boolean {
    return this.record.handlesApprovals;
  }

  get features(): readonly Feature[] | undefined {
    return this.record.features;
  }

  get holding(): boolean {
    return this.#held.length > 0;
  }

  send(frame: PeerFrame, again?: boolean): void {
    const { post, hook, closing } = this.parts;
    // A server that is shutting down cancels nothing: another may take its calls up.
    if (closing.aborted && frame.type === "ToolCallCancel") return;
    const isProgress = frame.type === "CallUpdate" && frame.call.progress !== undefined;
    if (isProgress && (!this.connected || post.backlog(this.node))) return;
    if (this.connected) {
      if (frame.type === "Message") this.#unpacedBytes += queuedSize(frame);
      return this.#tell(frame, again);
    }
    if (frame.type === "ToolCallForward" || frame.type === "ToolCallProceed") return;
    const bytes = queuedSize(frame);
    if (this.#heldBytes + bytes > hook.limits.maxUnsentBytes)
      [this.#held, this.#heldBytes, this.#overflowed] = [[], 0, true];
    this.#held.push({ frame, order: nextOrder() });
    this.#heldBytes += bytes;
  }

  backlogProblem(value: unknown): string | undefined {
    const { post } = this.parts;
    const { limits } = this.parts.hook;
    const backlog = post.backlog(this.node);
    if (!backlog || backlog.bytes + sizeOf(value) <= limits.maxUnsentBytes) return undefined;
    return `The client's server is not keeping up. ${overLimit("Its backlog", "maxUnsentBytes", limits)}.`;
  }

  drained(): Promise<void> | undefined {
    if (this.#unpacedBytes >= PACE_BYTES) this.#pacing ??= this.#pace().finally(() => (this.#pacing = undefined));
    return this.#pacing;
  }

  /** Sent even if the client seems to be away: it may be back, and have repeated the reply, before this server knows. */
  acknowledge(ticket: string): void {
    this.parts.post.tell(this.node, "ack", { session: this.record.session, ticket });
  }

  /** What was held while the client was away, behind a `Gap` if some of it had to be dropped. */
  takeHeld(): { frame: Letters["frame"]["frame"]; order: number }[] {
    const held = this.#overflowed ? [{ frame: { type: "Gap" } as const, order: 0 }, ...this.#held] : this.#held;
    [this.#held, this.#heldBytes, this.#overflowed] = [[], 0, false];
    return held;
  }

  /** This server is closing, so what it holds goes to the one that last had the client. */
  flush(): void {
    for (const { frame } of this.takeHeld()) this.#tell(frame);
  }

  /** Takes the client's latest presence record. */
  update(listener: Listener, node: string, record: ListenerRecord, nodeAlive: boolean): void {
    const { connected, record: before } = this;
    this.node = node;
    this.record = record;
    this.connected = record.connected && nodeAlive;
    if (this.connected !== connected) this.parts.hook.watchers.presence(listener.conversationId);
    if (!this.connected || (connected && record.epoch === before.epoch)) return;
    listener.superseded = false;
    this.repeat(listener);
  }

  /** Sends the held frames, and every open forward again, in their first order. The client's ledger drops repeats. */
  repeat(listener: Listener): void {
    if (!this.connected) return;
    const due = this.takeHeld().map(({ frame, order }) => ({ order, send: () => this.#tell(frame) }));
    for (const delivery of listener.deliveries.values())
      due.push({ order: delivery.order, send: () => delivery.attempt.send(delivery) });
    for (const { send } of due.sort((a, b) => a.order - b.order)) send();
    this.parts.hook.watchers.catchUp(listener);
  }

  #tell(frame: Letters["frame"]["frame"], again?: boolean): void {
    this.parts.post.tell(this.node, "frame", { session: this.record.session, frame, again });
  }

  async #pace(): Promise<void> {
    const { post, nodes } = this.parts;
    this.#unpacedBytes = 0;
    while (this.connected && !this.parts.closing.aborted && nodes.state(this.node) === "alive") {
      if (await post.ask(this.node, "drained", { session: this.record.session })) return;
    }
  }
}
