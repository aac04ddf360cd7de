import type { Limits } from "../../../protocol/limits.js";
import { sizeOf } from "../../../protocol/values.js";
import type { Hub } from "../../hook/hub.js";
import { type Link, type Listener, type ListenerFrame, type Permission, Tickets } from "../../hook/listener.js";
import type { Post } from "./post.js";
import type { ListenerRecord } from "./presence.js";

export interface RemoteContext {
  post: Post;
  limits: Limits;
  hub: Hub;
  /** A server that is shutting down cancels nothing: another may take its calls up. */
  readonly closing: boolean;
}

/** A client whose socket is on another server, or was on one that has died. */
export class RemoteLink implements Link {
  readonly remote = true;
  readonly tickets = new Tickets();
  connected = false;
  /** Messages wait here while the client is away, since it is not known where it will come back. */
  #held: ListenerFrame[] = [];
  #heldBytes = 0;
  #overflowed = false;

  constructor(
    private readonly context: RemoteContext,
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

  send(frame: ListenerFrame, again?: boolean): void {
    const { post, limits, closing } = this.context;
    if (closing && frame.type === "ToolCallCancel") return;
    if (this.connected) return post.tell(this.node, "frame", { session: this.record.session, frame, again });
    if (frame.type !== "Message" && (frame.type !== "CallUpdate" || frame.call.progress !== undefined)) return;
    this.#held.push(frame);
    this.#heldBytes += sizeOf(frame) + 200;
    if (this.#heldBytes <= limits.maxUnsentBytes) return;
    [this.#held, this.#heldBytes, this.#overflowed] = [[frame], sizeOf(frame), true];
  }

  backlogProblem(): string | undefined {
    return this.context.post.full ? "The queue to the client's server is full." : undefined;
  }

  acknowledge(ticket: string): void {
    if (this.connected) this.context.post.tell(this.node, "ack", { session: this.record.session, ticket });
  }

  /** What was held while the client was away, and whether some of it had to be dropped. */
  takeHeld(): { frames: ListenerFrame[]; overflowed: boolean } {
    const held = { frames: this.#held, overflowed: this.#overflowed };
    [this.#held, this.#heldBytes, this.#overflowed] = [[], 0, false];
    return held;
  }

  /** Takes the latest word on the client. On a new socket everything open is sent again, and its ledger sorts it out. */
  update(listener: Listener, node: string, record: ListenerRecord, nodeAlive: boolean): void {
    const back = record.connected && nodeAlive && (!this.connected || record.epoch !== this.record.epoch);
    this.node = node;
    this.record = record;
    this.connected = record.connected && nodeAlive;
    if (!back) return;
    listener.superseded = false;
    const { frames, overflowed } = this.takeHeld();
    if (overflowed) this.context.post.tell(node, "frame", { session: record.session, frame: { type: "Gap" } });
    for (const frame of frames) this.send(frame);
    this.context.hub.watchers.catchUp(listener);
    for (const delivery of listener.deliveries.values()) delivery.attempt.send(delivery);
  }
}
