import { encodedFormOf } from "../../base/codec/large-value.js";
import { failedResult, returnedResult } from "../../base/result.js";
import { ValueError } from "../../base/values.js";
import type { ServerFrame, ToolResult } from "../../protocol/frames.js";
import type { Listener } from "../hook/listener.js";
import type { CallFrame } from "../transport/other-servers.js";
import type { Session } from "../transport/session.js";
import type { Sessions } from "../transport/sessions.js";
import type { Peering } from "./peering.js";
import type { Letters } from "./post.js";
import { type Route, Routes } from "./routes.js";
import { ShownCalls } from "./shown-calls.js";

/** Carries a call's frames between the server that dispatched it and the one that has the client's socket. */
export class Relay {
  readonly routes = new Routes();
  readonly shown = new ShownCalls();

  constructor(private readonly parts: Peering & { sessions: Sessions }) {}

  /** Whether some live server is known to wait on the ticket. */
  accountsFor(listener: Listener, ticket: string): boolean {
    return listener.deliveries.has(ticket) || this.routes.get(listener, ticket) !== undefined;
  }

  /** A listener of ours has left, or moved to another server. */
  left(listener: Listener): void {
    this.routes.drop(listener);
    this.shown.drop(listener);
  }

  /** On the client's server: a frame from a dispatcher. */
  toClient(session: Session, { frame, again }: Letters["frame"], from: string): void {
    if (frame.type === "Gap") return session.gap();
    if (frame.type === "Error") return session.respond(frame);
    const listener = session.find(frame);
    if (!listener) return;
    // A server's last frames may arrive after the news of its death.
    if (this.parts.nodes.state(from) !== "alive") this.parts.nodes.recheck();
    if (frame.type === "ToolCallForward") return this.#forward(session, listener, frame, again, from);
    if (frame.type === "ToolCallCancel" && !this.#cancel(listener, frame.ticket, from)) return;
    if (frame.type === "CallUpdate" && from !== this.parts.nodes.id) this.shown.note(listener, from, frame);
    if (frame.type === "ToolCallProceed") this.#route(listener, frame, from);
    session.send(frame);
  }

  /** The route stays for any other server that has asked, since the client's answer to it may still be on its way. */
  acknowledged({ session: id, ticket }: Letters["ack"], from: string): void {
    const session = this.parts.sessions.get(id);
    for (const listener of session?.listeners.values() ?? []) {
      const route = this.routes.get(listener, ticket);
      route?.nodes.delete(from);
      if (route?.asked && route.nodes.size > 0) this.parts.nodes.recheck();
      else this.routes.delete(listener, ticket);
    }
    session?.acknowledge(ticket);
  }

  /** On the client's server: passes a frame on if its call is another server's. False if more is to be done. */
  fromClient(session: Session, listener: Listener, frame: CallFrame): boolean {
    const isReply = frame.type === "ReplyToTool";
    const ticket = frame.ticket ?? (isReply ? listener.usedIds?.get(frame.callId) : undefined);
    if (!ticket) return false;
    const route = this.routes.get(listener, ticket);
    const ours = listener.deliveries.has(ticket);
    const gaveUp = route || ours ? undefined : this.routes.cancelledBy(listener, ticket);
    if (route ? isReply && !route.asked : !gaveUp) return false;
    const carried = this.carriable(frame, ticket);
    if (route && isReply) route.reply = carried;
    this.toDispatchers(route ? [...route.nodes] : [gaveUp ?? ""], session, listener, carried);
    if (gaveUp && isReply) session.acknowledge(ticket);
    return !ours;
  }

  /** A reply that is not valid, for a call of another server's. */
  malformed(session: Session, ticket: string, problem: string, tooLarge: boolean): boolean {
    const listener = [...session.listeners.values()].find((each) => this.routes.get(each, ticket));
    if (!listener) return false;
    const frame = { type: "ReplyToTool", conversationId: listener.conversationId, callId: ticket, ticket } as const;
    const nodes = [...(this.routes.get(listener, ticket)?.nodes ?? [])];
    this.toDispatchers(nodes, session, listener, frame, { problem, tooLarge });
    return true;
  }

  /** The frame with only its known fields, and its values within the limits. */
  carriable(frame: CallFrame, ticket: string): CallFrame {
    const { limits, replies } = this.parts.hook;
    const address = { conversationId: frame.conversationId, ticket };
    if (frame.type === "ReplyToTool")
      return { type: frame.type, ...address, callId: frame.callId, ...replies.checked(frame) };
    if (frame.type === "ToolProgress") {
      return {
        type: frame.type,
        ...address,
        update: returnedResult(frame.update, limits).output,
        partial: frame.partial,
      };
    }
    const { state, scope, effect, caution } = frame;
    // Arguments that cannot be carried become ones that no schema takes.
    const args = frame.args === undefined ? undefined : (returnedResult(frame.args, limits).output ?? false);
    return { type: frame.type, ...address, state, scope, effect, caution, args };
  }

  toDispatchers(
    nodes: readonly string[],
    session: Session,
    listener: Listener,
    frame: CallFrame,
    malformed?: Letters["client"]["malformed"],
  ): void {
    const { post } = this.parts;
    const letter = { session: session.id, listener: listener.id, subject: session.subject, frame, malformed };
    const output = frame.type === "ReplyToTool" ? encodedFormOf(frame.output) : undefined;
    const posted = output ? { ...letter, frame: { ...frame, output } } : letter;
    for (const node of nodes) {
      if (node === this.parts.nodes.id) this.received(letter, node);
      else if (frame.type !== "ToolProgress" || !post.backlog(node)) post.tell(node, "client", posted);
    }
    if (frame.type === "ReplyToTool") this.holdBack(session, nodes);
  }

  /** Reads no more from a client while the bus has no room for what it has sent to these servers. */
  holdBack({ connection }: Session, nodes: readonly string[]): void {
    const waits = nodes.flatMap((node) => this.parts.post.backlog(node)?.emptied ?? []);
    if (waits.length > 0) connection?.hold(async () => void (await Promise.all(waits)));
  }

  /** On the dispatcher: a frame from a client. */
  received({ session, listener: id, subject, frame, malformed }: Letters["client"], from: string): void {
    const { hook, post, nodes, closing } = this.parts;
    const { conversationId, ticket = "" } = frame;
    const listener = hook.conversations.find(conversationId).listeners.find((each) => each.id === id);
    const delivery = listener?.deliveries.get(ticket);
    if (frame.type === "ToolProgress") return listener && hook.replies.progress(listener, frame);
    if (frame.type === "ToolStatus") return delivery?.attempt.status(delivery, frame);
    // A server that is closing has let go of calls that the next one will want the results of.
    if (!delivery && !closing.aborted) {
      if (from === nodes.id) this.acknowledged({ session, ticket }, from);
      else post.tell(from, "ack", { session, ticket });
    }
    if (!listener) return void hook.replies.late(subject, conversationId, frame);
    const resolution = malformed
      ? hook.replies.malformed(listener, frame, new ValueError(malformed.tooLarge, malformed.problem))
      : hook.replies.resolve(listener, frame);
    if (resolution.status !== "refused" || malformed || from === nodes.id) return;
    const { code, message } = resolution;
    post.tell(from, "frame", { session, frame: { type: "Error", code, message, conversationId, ticket } });
  }

  close(): void {
    this.routes.clear();
    this.shown.clear();
  }

  #route(listener: Listener, frame: ServerFrame<"ToolCallForward" | "ToolCallProceed">, from: string): Route {
    const route = this.routes.add(listener, frame.ticket, from);
    route.asked = true;
    // The client knows only this server's clock.
    frame.sentAt = Math.floor(performance.now());
    return route;
  }

  /** Answers in the client's place where its reply has come already, or where it is too far behind. */
  #forward(
    session: Session,
    listener: Listener,
    frame: ServerFrame<"ToolCallForward">,
    again: boolean | undefined,
    from: string,
  ): void {
    const route = this.#route(listener, frame, from);
    const { conversationId, callId, ticket } = frame;
    this.parts.hook.replies.noteUse(listener, callId, ticket);
    const result = again ? undefined : this.#standIn(session, listener, frame);
    if (result) route.reply = { type: "ReplyToTool", conversationId, callId, ticket, ...result };
    // A client that keeps a ledger is sent the forward again, since the dispatcher may have refused the kept reply.
    const reply = result || !session.resumption ? route.reply : undefined;
    if (reply) return this.toDispatchers([from], session, listener, reply);
    const outbox = session.connection?.outbox;
    if (!outbox || (route.sent?.outbox === outbox && route.sent.queued.frame)) return;
    const queued = session.send(frame, again);
    route.sent = queued && { outbox, queued };
  }

  /** The client's early reply to this forward, or a failure if its backlog is full. */
  #standIn(session: Session, listener: Listener, frame: ServerFrame<"ToolCallForward">): ToolResult | undefined {
    const isPlain = !frame.purpose && frame.childId === undefined;
    const early = isPlain ? this.parts.hook.replies.takeEarly(listener, frame.callId) : undefined;
    const backlog = early ? undefined : session.backlogProblem(frame.args);
    return backlog ? failedResult("limit_reached", backlog) : early;
  }

  /** False if another server still waits for the call, as when the cancelling server has slept through a takeover. */
  #cancel(listener: Listener, ticket: string, from: string): boolean {
    const route = this.routes.get(listener, ticket);
    route?.nodes.delete(from);
    const awaited = [...(route?.nodes ?? [])].some((node) => this.parts.nodes.state(node) === "alive");
    if (awaited || listener.deliveries.has(ticket)) return false;
    route?.sent?.outbox.withdraw(route.sent.queued);
    this.routes.cancel(listener, ticket, from);
    return true;
  }
}
