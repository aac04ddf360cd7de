import type { ClientFrame, ServerFrame, ToolResult } from "../../../protocol/frames.js";
import { failedResult, returnedResult } from "../../../protocol/result.js";
import { ValueError } from "../../../protocol/values.js";
import { BoundedMap } from "../../bounded-map.js";
import type { Listener } from "../../hook/listener.js";
import type { Session } from "../../transport/session.js";
import type { Cluster } from "./cluster.js";
import type { CallFrame, Letters } from "./post.js";
import { RemoteLink } from "./remote-link.js";

interface Route {
  node: string;
  listener: Listener;
}

/** Carries a call's frames between the server that dispatched it and the one that has the client's socket. */
export class Relay {
  /** For each client of ours: the tickets that other servers wait on. */
  readonly #routes = new WeakMap<Session, Map<string, Route>>();
  /** So that a late reply still reaches the server that gave up on it. */
  readonly #cancelled = new BoundedMap<string, string>({ maxEntries: 100_000, maxAgeMs: 3_600_000 });

  constructor(private readonly cluster: Cluster) {}

  route(session: Session, listener: Listener, ticket: string, node: string): void {
    const routes = this.#routes.get(session) ?? new Map<string, Route>();
    this.#routes.set(session, routes.set(ticket, { node, listener }));
  }

  /** Whether some live server is known to wait on the ticket. */
  accountsFor(session: Session, listener: Listener, ticket: string): boolean {
    return listener.deliveries.has(ticket) || this.#routes.get(session)?.get(ticket)?.listener === listener;
  }

  /** Drops the routes of a listener that has left. */
  left(session: Session, listener: Listener): void {
    const routes = this.#routes.get(session);
    for (const [ticket, route] of routes ?? []) if (route.listener === listener) routes?.delete(ticket);
  }

  /** Hands the tickets of servers that have died to the journal. */
  dropDeadRoutes(): void {
    const { nodes, orphans, board } = this.cluster;
    for (const session of board.sessions.values()) {
      const routes = this.#routes.get(session);
      for (const [ticket, { node, listener }] of routes ?? []) {
        if (nodes.state(node) === "alive") continue;
        routes?.delete(ticket);
        orphans.review({ session, listener, ticket });
      }
    }
  }

  /** On the client's server: a frame from a dispatcher. */
  toClient({ session: id, frame, again }: Letters["frame"], from: string): void {
    const session = this.cluster.board.sessions.get(id);
    if (!session) return this.cluster.sessions.missed(id, frame);
    if (frame.type === "Gap") return session.resumption?.gap();
    if (frame.type === "Error") return session.respond(frame);
    const listener = session.find(frame);
    if (!listener) return;
    if (frame.type === "ToolCallCancel") {
      this.#routes.get(session)?.delete(frame.ticket);
      this.#cancelled.set(`${listener.id} ${frame.ticket}`, from);
    } else if (frame.type === "ToolCallForward" || frame.type === "ToolCallProceed") {
      this.route(session, listener, frame.ticket, from);
      // The client knows only this server's clock.
      frame.sentAt = Math.floor(performance.now());
      if (frame.type === "ToolCallForward" && !this.#shouldForward(session, listener, frame, again, from)) return;
    }
    session.send(frame, again);
  }

  acknowledged({ session: id, ticket }: Letters["ack"]): void {
    const session = this.cluster.board.sessions.get(id);
    if (session) this.#routes.get(session)?.delete(ticket);
    session?.acknowledge(ticket);
  }

  /** On the client's server: passes a frame on if its call is another server's. False if no such call is known. */
  fromClient(session: Session, listener: Listener, frame: CallFrame): boolean {
    const ticket = frame.ticket ?? (frame.type === "ReplyToTool" ? listener.usedIds?.get(frame.callId) : undefined);
    if (!ticket || listener.deliveries.has(ticket)) return false;
    const route = this.#routes.get(session)?.get(ticket);
    const node = route?.listener === listener ? route.node : this.#cancelled.get(`${listener.id} ${ticket}`);
    if (node) this.toDispatcher(node, listener, this.carriable(frame, ticket));
    if (node && !route && frame.type === "ReplyToTool") session.acknowledge(ticket);
    return node !== undefined;
  }

  /** A reply that is not valid, for a call of another server's. */
  malformed(session: Session, ticket: string, problem: string, tooLarge: boolean): boolean {
    const route = this.#routes.get(session)?.get(ticket);
    if (!route) return false;
    const frame = {
      type: "ReplyToTool",
      conversationId: route.listener.conversation.id,
      callId: ticket,
      ticket,
    } as const;
    const { id: listener } = route.listener;
    this.cluster.post.tell(route.node, "client", {
      listener,
      subject: session.subject,
      frame,
      malformed: { problem, tooLarge },
    });
    return true;
  }

  /** The frame with only its known fields, and its values within the limits. */
  carriable(frame: CallFrame, ticket: string): CallFrame {
    const { limits, replies } = this.cluster.hub;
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

  toDispatcher(node: string, listener: Listener, frame: CallFrame): void {
    const letter = { listener: listener.id, subject: listener.link.subject, frame };
    if (node === this.cluster.nodes.id) this.received(letter, node);
    else this.cluster.post.tell(node, "client", letter);
  }

  /** On the dispatcher: a frame from a client. */
  received({ listener: id, subject, frame, malformed }: Letters["client"], from: string): void {
    const { hub, post } = this.cluster;
    const listener = hub.roster.find(frame.conversationId).listeners.find((each) => each.id === id);
    const { ticket = "" } = frame;
    const delivery = listener?.deliveries.get(ticket);
    if (frame.type === "ToolProgress") return listener && hub.replies.progress(listener, frame);
    if (frame.type === "ToolStatus") return delivery?.attempt.status(delivery, frame);
    if (!listener) return void hub.replies.late(subject, frame.conversationId, frame);
    const resolution = malformed
      ? hub.replies.malformed(listener, frame, new ValueError(malformed.tooLarge, malformed.problem))
      : hub.replies.resolve(listener, frame);
    if (!delivery) listener.link.acknowledge?.(ticket);
    if (resolution.status !== "refused" || malformed || !(listener.link instanceof RemoteLink)) return;
    const { code, message } = resolution;
    const error = { type: "Error", code, message, conversationId: frame.conversationId, ticket } as const;
    post.tell(from, "frame", { session: listener.link.record.session, frame: error });
  }

  /** Answers in the client's place where its reply came early, or where it is too far behind. */
  #shouldForward(
    session: Session,
    listener: Listener,
    frame: ServerFrame<"ToolCallForward">,
    again: boolean | undefined,
    from: string,
  ): boolean {
    const { replies } = this.cluster.hub;
    const { conversationId, callId, ticket } = frame;
    replies.noteUse(listener, callId, ticket);
    if (again) return true;
    const backlog = session.backlogProblem(frame.args);
    const early = frame.purpose || frame.childId !== undefined ? undefined : replies.takeEarly(listener, callId);
    const result: ToolResult | undefined = early ?? (backlog ? failedResult("limit_reached", backlog) : undefined);
    const reply: ClientFrame<"ReplyToTool"> = { type: "ReplyToTool", conversationId, callId, ticket, ...result };
    if (result) this.toDispatcher(from, listener, reply);
    return !result;
  }
}
