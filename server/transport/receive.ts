import { forgetSource, TooManyKeys, toReceivedValue } from "../../base/codec/large-value.js";
import { isId } from "../../base/options.js";
import { ValueError } from "../../base/values.js";
import { describeThrown, ToolferryError } from "../../protocol/errors.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import type { Catalog } from "../hook/catalog.js";
import type { Listener } from "../hook/listener.js";
import { listenerKey } from "../hook/peer.js";
import type { ListenerRegistry } from "../hook/registry.js";
import type { Replies } from "../hook/replies.js";
import type { Watchers } from "../hook/watchers.js";
import { whoMayStay } from "./admission.js";
import type { Authenticator } from "./authenticator.js";
import type { Connection } from "./connection.js";
import type { DeviceDesk } from "./device-desk.js";
import { enqueue, listen } from "./listen.js";
import type { ListenQueue } from "./listen-queue.js";
import type { OtherServers } from "./other-servers.js";
import { reconcile } from "./reconcile.js";
import type { Session } from "./session.js";
import { type Supervisor, supervise } from "./supervisor.js";

/** Takes the application's own messages from clients. */
export interface MessageSink {
  /** Returns a promise if the message would still be lost with this server, which resolves once it would not. */
  message(listener: Listener, data: unknown): Promise<unknown> | undefined;
  messageGap(listener: Listener, missed: number): void;
}

interface ReceiverParts {
  limits: Limits;
  catalog: Catalog;
  registry: ListenerRegistry;
  replies: Replies;
  watchers: Watchers;
  authenticator: Authenticator;
  messages: MessageSink;
  devices: DeviceDesk;
  supervisor: Supervisor;
  others: OtherServers | undefined;
}

/** A list of this many tools is quick to read at once. */
const FEW_TOOLS = 16;

/** What the server does with each frame from a client that it has welcomed. */
export class Receiver {
  readonly #refreshing = new WeakSet<Connection>();

  constructor(private readonly parts: ReceiverParts) {}

  /** The slow part of a `Listen` with many tools, in steps between which other clients can be served. */
  stepsBefore({ tools = [] }: ClientFrame<"Listen">): (() => void)[] {
    const { catalog, limits } = this.parts;
    if (tools.length <= FEW_TOOLS || tools.length > limits.maxToolsPerListener) return [];
    return catalog.readAhead(tools);
  }

  receive(session: Session, frame: ClientFrame): void {
    if (frame.type === "Message") return this.#message(session, frame);
    if (!session.listenQueue || !this.#putBehindListens(session, session.listenQueue, frame)) this.#act(session, frame);
  }

  /** True if the frame must wait for a `Listen` that came before it, and has been queued. */
  #putBehindListens(session: Session, queue: ListenQueue, frame: Exclude<ClientFrame, { type: "Message" }>): boolean {
    const { others } = this.parts;
    const act = (): void => this.#act(session, frame);
    if (frame.type === "Goodbye")
      session.connection?.hold(() => new Promise<void>((go) => queue.afterSettled(go)).then(act));
    else if (others && frame.type !== "Listen" && "conversationId" in frame && queue.has(frame.conversationId))
      enqueue(session, others, frame, act);
    else return false;
    return true;
  }

  #act(session: Session, frame: Exclude<ClientFrame, { type: "Message" }>): void {
    try {
      switch (frame.type) {
        case "ReplyToTool":
          return this.#reply(session, frame);
        case "ToolProgress":
          return this.#progress(session, frame);
        case "ToolStatus":
          return this.#status(session, frame);
        case "Listen":
          return listen(this.parts, session, frame);
        case "Unlisten": {
          const listener = session.find(frame);
          if (listener) session.listeners.delete(listenerKey(frame));
          return listener && this.parts.registry.leave(listener, "closed");
        }
        case "StandBy":
        case "StandDown":
        case "Decline":
          return this.parts.devices.receive(session, frame);
        case "Stop":
        case "GetHistory":
        case "GetGrants":
        case "RevokeGrant":
          return void supervise(this.parts.supervisor, session, frame);
        case "Ack":
          return session.resumption?.log.acknowledge(frame.messages ?? 0);
        case "Reconcile":
          return reconcile(this.parts, session, frame);
        case "Refresh":
          return void this.#refresh(session, frame);
        case "Goodbye":
          session.end("closed");
          return session.connection?.close("normal", "Goodbye");
        case "Hello":
          throw new ToolferryError("invalid_frame", "Hello has been said already.");
      }
    } catch (error) {
      session.failed(frame, error);
    }
  }

  /** An invalid reply fails its call; any other invalid frame is only refused. */
  receiveInvalid(session: Session, frame: Record<string, unknown>, problem: string, tooLarge: boolean): void {
    const { replies, others } = this.parts;
    // A list of tools or of content that was not built fails its schema, which would hide the cause.
    const unbuilt = Object.values(frame).find((field) => field instanceof TooManyKeys);
    if (unbuilt) [problem, tooLarge] = [unbuilt.problem, true];
    session.refuse(frame, tooLarge ? "too_large" : "invalid_frame", problem);
    if (frame.type !== "ReplyToTool") return;
    const ticket = isId(frame.ticket) ? frame.ticket : undefined;
    for (const listener of session.listeners.values()) {
      const byId = listener.conversationId === frame.conversationId && frame.ticket === undefined;
      const known = ticket ?? (byId ? listener.usedIds?.get(frame.callId as string) : undefined);
      const delivery = listener.deliveries.get(known ?? "");
      if (!delivery && known && others?.passOnMalformed(session, known, problem, tooLarge)) return;
      if (!delivery) continue;
      replies.malformed(listener, { callId: delivery.attempt.call.id, ticket }, new ValueError(tooLarge, problem));
      return;
    }
    if (ticket) session.acknowledge(ticket);
  }

  #reply(session: Session, frame: ClientFrame<"ReplyToTool">): void {
    const { replies, others } = this.parts;
    const { ticket } = frame;
    const listener = session.find(frame);
    if (listener && others?.passOn(session, listener, frame)) return;
    const resolution = listener && replies.resolve(listener, frame);
    if (resolution?.status === "settled") return;
    const known = ticket ?? listener?.usedIds?.get(frame.callId);
    if (others && listener && known && resolution?.status === "duplicate" && !listener.deliveries.has(known)) {
      return others.reviewTicket(session, listener, known, frame);
    }
    // A ticket that is still open is acknowledged when its call ends, and not before the outcome is recorded.
    if (ticket !== undefined && !listener?.deliveries.has(ticket)) session.acknowledge(ticket);
    if (resolution?.status === "refused") throw new ToolferryError(resolution.code, resolution.message);
    if (!listener && !replies.late(session.subject, frame.conversationId, frame)) throw notListening();
  }

  #progress(session: Session, frame: ClientFrame<"ToolProgress">): void {
    const { replies, others } = this.parts;
    const listener = session.find(frame);
    if (listener && !others?.passOn(session, listener, frame)) replies.progress(listener, frame);
  }

  #status(session: Session, frame: ClientFrame<"ToolStatus">): void {
    const { others } = this.parts;
    const listener = session.find(frame);
    const delivery = listener?.deliveries.get(frame.ticket);
    if (delivery) delivery.attempt.status(delivery, frame);
    else if (others && listener && !others.passOn(session, listener, frame))
      others.reviewTicket(session, listener, frame.ticket, frame);
  }

  #message(session: Session, frame: ClientFrame<"Message">): void {
    const { resumption, listenQueue } = session;
    const { messages, others } = this.parts;
    const { seq } = frame;
    const missed = resumption && seq !== undefined ? resumption.log.arrive(seq) : 0;
    if (missed < 0) return resumption?.repeatAcknowledgement();
    if (missed > 0) for (const listener of session.listeners.values()) messages.messageGap(listener, missed);
    let safe: Promise<unknown> | undefined;
    if (others && listenQueue?.has(frame.conversationId)) {
      listenQueue.messages++;
      safe = new Promise((resolve) =>
        enqueue(session, others, frame, () => {
          listenQueue.messages--;
          resolve(this.#deliver(session, frame));
        }),
      );
    } else safe = this.#deliver(session, frame);
    if (seq !== undefined) resumption?.confirm(seq, safe);
  }

  #deliver(session: Session, frame: ClientFrame<"Message">): Promise<unknown> | undefined {
    try {
      const listener = session.find(frame);
      if (!listener) throw notListening();
      if (!session.can.includes("send"))
        throw new ToolferryError("forbidden", 'The token lacks the "send" permission.');
      return this.parts.messages.message(listener, dataOf(frame, this.parts.limits));
    } catch (error) {
      return void session.failed(frame, error);
    }
  }

  async #refresh(session: Session, frame: ClientFrame<"Refresh">): Promise<void> {
    const { connection } = session;
    if (!connection) return;
    if (this.#refreshing.has(connection)) return session.refuse(frame, "limit_reached", "One refresh at a time.");
    this.#refreshing.add(connection);
    try {
      const access = await this.parts.authenticator.admit({ ...connection.origin, token: frame.token });
      const mayStay = await whoMayStay(this.parts, session, access);
      if (session.connection !== connection) return;
      if (this.parts.authenticator.isRevoked(access))
        throw new ToolferryError("revoked", "The token has been revoked.");
      session.setAccess(access, mayStay);
      session.respond({ type: "Refreshed", requestId: frame.requestId, expiresInMs: session.expiresInMs });
    } catch (error) {
      // After a resume the client has sent the request again.
      if (session.connection !== connection) return;
      session.refuse(frame, error instanceof ToolferryError ? error.code : "internal_error", describeThrown(error));
    } finally {
      this.#refreshing.delete(connection);
    }
  }
}

function dataOf({ data }: ClientFrame<"Message">, limits: Limits): unknown {
  try {
    const value = toReceivedValue(data, limits);
    forgetSource(value);
    return value;
  } catch (error) {
    throw new ToolferryError("invalid_frame", `The message was refused: ${describeThrown(error)}.`);
  }
}

const notListening = (): ToolferryError =>
  new ToolferryError("not_listening", "This client does not listen to that conversation.");
