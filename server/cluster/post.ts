import { errorFields, type Logger } from "../../base/log.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Value } from "../../protocol/value.js";
import type { DeviceLetter } from "../devices/sharing.js";
import type { ListenerInfo } from "../hook/listener.js";
import type { PeerFrame } from "../hook/peer.js";
import type { StopOrder } from "../hook/stop.js";
import type { Bus } from "../store/store.js";
import type { CallFrame } from "../transport/other-servers.js";
import { Overflow } from "./overflow.js";

/** `results` are those that a model could read again: spooled, or kept for a repeated call. */
export type Droppable = "results" | "all";

/** A letter is what one server says to another. Servers of two releases meet during a deploy, so unknown kinds are ignored. */
export interface Letters {
  /** For a client of the receiver's. `again` marks a forward that the client may have had. */
  frame: { session: string; frame: PeerFrame | ServerFrame<"Error" | "Gap">; again?: boolean | undefined };
  ack: { session: string; ticket: string };
  /** Answered once the client has caught up with what the sender has sent it. */
  drained: { session: string };
  /** From a client, about a call of the receiver's. */
  client: {
    session: string;
    listener: string;
    subject: string;
    frame: CallFrame;
    malformed?: { problem: string; tooLarge: boolean } | undefined;
  };
  message: { listener: ListenerInfo; data: unknown };
  messageGap: { listener: ListenerInfo; missed: number };
  /** A conversation's presence records have changed. A server that shares settings answers `true`. */
  changed: { conversationId: string };
  cancel: { conversationId: string; childId: string | undefined };
  /** The receiver drops what it holds of a conversation. */
  drop: { conversationId: string; what: Droppable };
  stop: StopOrder;
  revoked: { key: string; at: number };
  /** The sender has taken a session over, and would like its messages. */
  handover: { session: string };
  /** The session's client has given it up. */
  end: { session: string };
  device: DeviceLetter;
  /** The application has removed a listener of the receiver's. */
  remove: { conversationId: string; id: string };
  leaving: Record<string, never>;
}

type Handlers = { [Kind in keyof Letters]: (letter: Letters[Kind], from: string) => unknown };

/** A node that is slower than this to answer is taken to be dying, and is not waited for. */
export const ANSWER_MS = 1000;
/** The questions that a live node answers promptly, whatever its clients and calls are doing. */
const PROMPT: ReadonlySet<keyof Letters> = new Set(["changed", "handover", "end"]);
/** The longest lease. A node that is alive after this much silence has lost a letter, and is waited for again. */
const MAX_SILENCE_MS = 10_000;
/** Longer than any lease, so that a node which has died is found out first. */
const ASK_ALL_MS = MAX_SILENCE_MS + 5000;

/** Typed messages between servers, with answers where they are asked for. Without a bus it carries nothing. */
export class Post {
  readonly #asked = new Map<number, { node: string; prompt: boolean; answered(answer?: unknown): void }>();
  /** For each node that has sent nothing since it was asked a prompt question: when that was. */
  readonly #silentSince = new Map<string, number>();
  #questions = 0;
  readonly #out: Overflow | undefined;
  #closed = false;

  constructor(
    private readonly bus: Bus | undefined,
    private readonly node: string,
    private readonly isAlive: (node: string) => boolean,
    private readonly log: Logger,
  ) {
    this.#out = bus && new Overflow(bus, isAlive, log);
  }

  /** What waits because the bus has no room for more to `node`, if anything does. */
  backlog(node: string): { bytes: number; emptied: Promise<void> } | undefined {
    return this.#out?.backlog(node);
  }

  listen(handlers: Handlers): void {
    this.bus?.listen(this.node, (message) => {
      const [kind, from, letter, question] = message as [keyof Letters | "answer", string, never, number | null];
      if (this.#silentSince.size > 0) this.#silentSince.delete(from);
      if (kind === "answer") return this.#asked.get(question ?? 0)?.answered(letter ?? null);
      const failed = (error: unknown): void => {
        this.log.error({ kind, ...errorFields(error) }, "a server's message failed");
        // This answers no question, and shows only that this server is alive.
        if (question) this.#send(from, ["answer", this.node, null, null]);
      };
      try {
        const result = Object.hasOwn(handlers, kind) ? handlers[kind](letter, from) : undefined;
        if (question)
          Promise.resolve(result).then(
            (answer) => this.#send(from, ["answer", this.node, answer ?? null, question]),
            failed,
          );
        else if (result instanceof Promise) result.catch(failed);
      } catch (error) {
        failed(error);
      }
    });
  }

  tell<Kind extends keyof Letters>(node: string, kind: Kind, letter: Letters[Kind]): void {
    this.#send(node, [kind, this.node, letter, null]);
  }

  /** Resolves once the letters told to `node` so far would outlive this process. Returns nothing if they would already. */
  sent(node: string): Promise<void> | undefined {
    return this.backlog(node)?.emptied.then(() => this.bus?.sent(node)) ?? this.bus?.sent(node);
  }

  /**
   * Resolves with what the node's handler returned, `null` if that was nothing, or `undefined` if the node does not
   * answer in time.
   */
  ask<Kind extends keyof Letters>(node: string, kind: Kind, letter: Letters[Kind], ms?: number): Promise<unknown> {
    if (this.#closed) return Promise.resolve();
    const number = ++this.#questions;
    const prompt = ms === undefined && PROMPT.has(kind);
    return new Promise((resolve) => {
      const answered = (answer?: unknown): void => {
        clearTimeout(timer);
        this.#asked.delete(number);
        resolve(answer);
      };
      const timer = setTimeout(answered, prompt ? this.#patienceWith(node) : (ms ?? ANSWER_MS));
      this.#asked.set(number, { node, prompt, answered });
      this.#send(node, [kind, this.node, letter, number]);
    });
  }

  /**
   * Asks these nodes, and waits until each has answered or died.
   * @throws ToolferryError with the code `timeout` or `closed`.
   */
  async askAll<Kind extends keyof Letters>(
    nodes: readonly string[],
    kind: Kind,
    letter: Letters[Kind],
  ): Promise<unknown[]> {
    const answers = await Promise.all(
      nodes.map((node) => (this.isAlive(node) ? this.ask(node, kind, letter, ASK_ALL_MS) : undefined)),
    );
    if (nodes.every((node, i) => answers[i] !== undefined || !this.isAlive(node))) return answers;
    if (this.#closed) throw new ToolferryError("closed", "The server has closed.");
    throw new ToolferryError("timeout", "Another server is alive, and has not confirmed the change.");
  }

  /** Stops waiting for a node's prompt answers, until it is heard from. */
  giveUpOn(node: string): void {
    this.#silentSince.set(node, performance.now() - ANSWER_MS);
    for (const asked of this.#asked.values()) if (asked.node === node && asked.prompt) asked.answered();
  }

  /** A node has closed or died, and will answer nothing. */
  lost(node: string): void {
    this.#silentSince.delete(node);
    for (const asked of this.#asked.values()) if (asked.node === node) asked.answered();
  }

  close(): void {
    this.#closed = true;
    this.#out?.close();
    for (const { answered } of this.#asked.values()) answered();
    this.#silentSince.clear();
  }

  /** A node that has just died costs one wait of `ANSWER_MS` in all, however many questions follow each other. */
  #patienceWith(node: string): number {
    const silentMs = performance.now() - (this.#silentSince.get(node) ?? -Infinity);
    if (silentMs < MAX_SILENCE_MS) return Math.max(0, ANSWER_MS - silentMs);
    this.#silentSince.set(node, performance.now());
    return ANSWER_MS;
  }

  #send(node: string, message: unknown[]): void {
    if (!this.#closed) this.#out?.send(node, message as Value);
  }
}
