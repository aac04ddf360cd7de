import { ChurningMap } from "../base/churning-map.js";
import { failedResult } from "../base/result.js";
import { Acknowledger } from "../base/wire/acknowledger.js";
import { MessageLog } from "../base/wire/message-log.js";
import type { PieceReceiver } from "../base/wire/piece-receiver.js";
import { ToolferryError } from "../protocol/errors.js";
import type { ClientFrame, ServerFrame, ToolResult } from "../protocol/frames.js";
import { defaultLimits, overLimit, type WireLimits } from "../protocol/limits.js";
import type { Connection } from "./connection.js";
import { type CallChannel, type CallJournal, type Forward, OpenCall } from "./open-call.js";
import { type Host, runCall } from "./run-call.js";
import { SeenTickets } from "./seen-tickets.js";
import { StaleFrames, type StartFrame } from "./stale-frames.js";

const BACKLOG = { maxUnsentBytes: defaultLimits.maxUnsentBytes };
/** A shorter reply is sent even if its call has ended, so that the application gets it in `lateReply`. */
const WORTH_STOPPING_BYTES = 256 * 1024;
const UNSENT = {
  code: "cancelled",
  ran: "yes",
  message: "The tool finished, but its call ended before the result was sent.",
} as const;

export interface SessionOwner {
  readonly maxOpenCalls: number;
  host(forward: Forward): Host | undefined;
}

/**
 * The client's state that outlasts a connection: the ledger of calls, and the messages still to be acknowledged. A
 * session that cannot be resumed is dropped whole, with its resume secret.
 */
export class Session implements CallChannel {
  /** The open calls by ticket, each from its arrival until the server has its result. */
  readonly ledger = new ChurningMap<OpenCall>();
  readonly log = new MessageLog<ClientFrame<"Message">>(BACKLOG.maxUnsentBytes);
  readonly acks = new Acknowledger((ack) => this.connection?.outbox.sendAhead(ack));
  readonly id: string | undefined;
  readonly resume: ServerFrame<"Welcome">["resume"];
  /** Calls that have no result yet. */
  running = 0;
  limits: WireLimits;
  connection: Connection | undefined;
  journal: CallJournal | undefined;
  /** Set for the first `Reconcile` of a session that an earlier process began. */
  restarted: true | undefined;
  readonly seenTickets = new SeenTickets();
  /** Holds back frames that may be stale. A forward that is held there is not in the ledger yet. */
  readonly #staleFrames = new StaleFrames((frame, late) => this.#startOrProceed(frame, late));
  /** Closed listeners whose `Unlisten` the server has not confirmed. A resume still resends their earlier frames. */
  readonly #leaving = new Set<{ frame: ClientFrame<"Unlisten">; order: number }>();
  /** Numbers results and messages together, so that a resume repeats them in their first order. */
  #order = 0;
  #lastSentMessage = 0;
  /** Whether a message was sent without being logged. Without a resume window, no message is logged or acknowledged. */
  #sentUnlogged = false;
  readonly #pausesCalls: boolean;
  readonly #pieces: PieceReceiver;

  constructor(
    connection: Connection,
    welcome: ServerFrame<"Welcome">,
    private readonly owner: SessionOwner,
  ) {
    this.connection = connection;
    this.limits = connection.limits;
    this.#pausesCalls = welcome.features?.includes("approvals") ?? false;
    this.#pieces = connection.pieces;
    this.id = welcome.clientId;
    this.resume = welcome.resume;
  }

  /** Whether any message is not known to have arrived. */
  get messagesInDoubt(): boolean {
    return this.#sentUnlogged || this.log.size > 0;
  }

  get takesProgress(): boolean {
    return this.connection?.outbox.blocked === false;
  }

  forwarded(frame: StartFrame): void {
    if (this.#staleFrames.size >= this.owner.maxOpenCalls && frame.type === "ToolCallForward")
      this.#start(frame, this.tooMany());
    else if (this.connection) this.#staleFrames.check(frame, this.connection);
  }

  /**
   * Delivers a message in order with the calls. If the connection drops while the message is held, the server resends
   * it.
   */
  deliverInOrder(deliver: () => void): void {
    this.#staleFrames.deliverInOrder(deliver);
  }

  report(call: OpenCall): Promise<void> {
    const { connection } = this;
    if (!this.#pausesCalls || !call.status) return Promise.resolve();
    if (call.status.state === "waiting") this.journal?.asking(call);
    connection?.outbox.send(call.status);
    if (call.status.state === "waiting") {
      // A prompt may block the thread, as `confirm()` does, so the frame that stops the server's clock must be out first.
      connection?.outbox.flush();
      return connection?.outbox.unsentBytes ? connection.caughtUp() : Promise.resolve();
    }
    return new Promise((resolve) => {
      call.proceed = resolve;
    });
  }

  cancelled({ ticket, reason }: ServerFrame<"ToolCallCancel">): void {
    this.#staleFrames.drop(ticket);
    const stopped = this.#stopUpload(ticket);
    // The application still learns from `lateReply` whether the tool ran.
    if (stopped)
      this.#reply({ ...stopped, output: undefined, content: undefined, isError: true, error: stopped.error ?? UNSENT });
    const call = this.ledger.get(ticket);
    // The server has finished with the ticket, so a result that has been sent need not wait for acknowledgement.
    if (call?.reply) this.#settle(ticket);
    else call?.abort(reason);
  }

  acknowledged({ tickets = [], messages = 0 }: ServerFrame<"Ack">): void {
    for (const ticket of tickets) {
      if (this.ledger.get(ticket)?.reply) this.#settle(ticket);
      this.#stopUpload(ticket);
    }
    this.log.acknowledge(messages);
  }

  /** Replies to a forward without running it. */
  refuse(forward: Forward, refusal: ToolResult): void {
    this.#start(forward, refusal);
  }

  progress(frame: ClientFrame<"ToolProgress" | "ToolStatus">): void {
    this.connection?.outbox.send(frame);
  }

  finish(call: OpenCall, result: ToolResult): void {
    this.journal?.finished(call, result);
    const { output, content, isError, error } = result;
    const { conversationId, listenerId, callId, ticket } = call.forward;
    call.reply = { type: "ReplyToTool", conversationId, listenerId, callId, ticket, output, content, isError, error };
    call.order = ++this.#order;
    this.running--;
    if (!this.resume) this.ledger.delete(ticket);
    this.#reply(call.reply);
  }

  /** @throws ToolferryError when the server is too far behind. */
  send(message: ClientFrame<"Message">): Promise<void> | undefined {
    const outbox = this.connection?.outbox;
    if (outbox && outbox.unsentBytes > BACKLOG.maxUnsentBytes) {
      throw new ToolferryError("limit_reached", overLimit("The backlog to the server", "maxUnsentBytes", BACKLOG));
    }
    if (this.resume) this.log.append(message, ++this.#order);
    else this.#sentUnlogged = true;
    outbox?.send(message);
    return outbox?.drained();
  }

  /** Resolves once the server has read the `Unlisten`, or there is no connection. */
  unlisten(frame: ClientFrame<"Unlisten">): Promise<void> {
    this.#leaving.add({ frame, order: ++this.#order });
    this.connection?.outbox.send(frame);
    return this.#confirmLeaving();
  }

  /** Drops the messages that were sent but not acknowledged. True if there were any. */
  dropSentMessages(): boolean {
    const held = this.log.size;
    this.log.acknowledge(this.#lastSentMessage);
    return this.log.size < held;
  }

  detach(): void {
    this.#lastSentMessage = this.log.sent;
    this.connection = undefined;
    // The server resends the held frames on the next connection, with new timestamps.
    this.#staleFrames.clear();
    this.acks.take();
  }

  /** Tells the server what this client holds, and sends again whatever it has not acknowledged. */
  reconcile(
    connection: Connection,
    received: number,
    listeners: ClientFrame<"Reconcile">["listeners"],
    requests: ClientFrame[],
  ): void {
    this.connection = connection;
    this.limits = connection.limits;
    connection.pieces = this.#pieces;
    const calls = [...this.ledger.values()];
    const open = calls.map(({ forward: { conversationId, listenerId, ticket } }) => ({
      conversationId,
      listenerId,
      ticket,
    }));
    const leaving = [...this.#leaving].map(({ frame: { conversationId, listenerId } }) => ({
      conversationId,
      listenerId,
    }));
    connection.outbox.send({
      type: "Reconcile",
      listeners: [...listeners, ...leaving],
      open,
      messages: this.log.received ?? 0,
      unfinished: this.#pieces.unfinished(),
      restarted: this.restarted,
    });
    this.restarted = undefined;
    // Requests go before messages, since a message may be for a listener that the server has not registered yet.
    for (const request of requests) connection.outbox.send(request);
    for (const { status, reply } of calls) if (status && !reply) connection.outbox.send(status);
    const replies = calls.flatMap((call) => (call.reply ? { frame: call.reply, order: call.order } : []));
    const unacknowledged = [...replies, ...this.log.after(received), ...this.#leaving].sort(
      (a, b) => a.order - b.order,
    );
    for (const { frame } of unacknowledged) {
      if (frame.type === "ReplyToTool") this.#reply(frame);
      else connection.outbox.send(frame);
    }
    if (leaving.length > 0) void this.#confirmLeaving();
  }

  abortListener(listenerId: number, reason: string): void {
    for (const call of this.ledger.values()) if (call.forward.listenerId === listenerId) call.abort(reason);
  }

  end(reason: string): void {
    this.detach();
    this.acks.stop();
    for (const call of this.ledger.values()) call.abort(reason);
    this.ledger.clear();
  }

  tooMany(): ToolResult {
    return failedResult(
      "limit_reached",
      `The client has too many open calls (maxOpenCalls = ${this.owner.maxOpenCalls}).`,
    );
  }

  #settle(ticket: string): void {
    this.ledger.delete(ticket);
    this.journal?.settled(ticket);
  }

  /** Sends a reply, unless that same reply is still on its way. */
  #reply(frame: ClientFrame<"ReplyToTool">): void {
    const outbox = this.connection?.outbox;
    const { ticket = "" } = frame;
    if (!outbox || outbox.unsent(ticket)) return;
    const queued = outbox.send(frame);
    if (queued.size > WORTH_STOPPING_BYTES) outbox.track(ticket, queued);
  }

  /** Takes back a long reply that the server no longer wants, and returns it. */
  #stopUpload(ticket: string): ClientFrame<"ReplyToTool"> | undefined {
    const outbox = this.connection?.outbox;
    const queued = outbox?.unsent(ticket);
    const frame = queued?.frame;
    return frame?.type === "ReplyToTool" && queued && outbox?.withdraw(queued) ? frame : undefined;
  }

  async #confirmLeaving(): Promise<void> {
    const { connection } = this;
    const upTo = this.#order;
    await connection?.caughtUp();
    if (!connection?.open) return;
    for (const left of this.#leaving) {
      if (left.order > upTo) return;
      this.#leaving.delete(left);
    }
  }

  #startOrProceed(frame: StartFrame, late: boolean): void {
    if (frame.type === "ToolCallForward") {
      return this.#start(
        frame,
        late ? failedResult("timeout", "The call reached the client after its deadline.", "no") : undefined,
      );
    }
    const call = this.ledger.get(frame.ticket);
    // Only a call that was approved on this client waits for `ToolCallProceed`.
    if (!call?.proceed || !call.status) return;
    call.status = undefined;
    if (late) call.abort("timeout");
    else call.proceed();
  }

  /** Enters a forward in the ledger and runs it, unless its ticket was seen before or `refusal` is given. */
  #start(forward: Forward, refusal?: ToolResult): void {
    const known = this.ledger.get(forward.ticket);
    // A server that repeats a forward has lost track of the call, so the call's reply or status is sent again.
    if (known?.reply) this.#reply(known.reply);
    else if (known?.status) this.connection?.outbox.send(known.status);
    if (known) return;
    const call = new OpenCall(forward, this);
    const isNew = this.seenTickets.admit(forward.ticket);
    const full = this.ledger.size >= this.owner.maxOpenCalls;
    this.ledger.set(forward.ticket, call);
    this.running++;
    if (!isNew)
      this.finish(call, failedResult("unavailable", "The client has had this call before, and its result is gone."));
    else if (refusal || full) this.finish(call, refusal ?? this.tooMany());
    else runCall(call, this.owner.host(forward));
  }
}
