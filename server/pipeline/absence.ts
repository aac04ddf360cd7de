import { deferred } from "../../base/within.js";
import type { ApprovalRequest } from "../../protocol/approval.js";
import type { ClientNeed, Failure, Outcome } from "../../protocol/outcome.js";
import { holdsOn } from "../hook/authorization.js";
import type { Call } from "../hook/call.js";
import { questionOf } from "../hook/forwarder.js";
import { canApprove, type Listener } from "../hook/listener.js";
import { fail } from "../hook/outcomes.js";
import type { Router } from "../hook/router.js";
import type { Watchers } from "../hook/watchers.js";
import type { BatchOrder } from "./batch/order.js";
import { placeOf } from "./batch/stages.js";
import { type CallIdentity, identityOf } from "./call-info.js";
import type { Gate } from "./stage.js";
import type { Timeouts } from "./timeouts.js";

/** A call has begun to wait for a client. Wake the person's device, as with a push notification. */
export interface ClientNeededEvent extends CallIdentity {
  need: ClientNeed;
  /** Whose clients are expected: those who are invited, whose machine the call is bound to, or who are reconnecting. */
  subjects: string[];
  /** What needs approval, for the need `approval`. */
  request?: ApprovalRequest;
}

/** The devices that are invited to conversations. */
export interface Invitees {
  /** Has the conversation's devices join it. Returns nothing if those that can come are there. */
  summon(conversationId: string): Promise<void> | undefined;
  subjectsOf(conversationId: string): string[];
  /** Whether a device is invited by name and has never joined, so that its tools are not known. */
  expectsStranger(conversationId: string): boolean;
}

interface AbsenceParts {
  router: Router;
  watchers: Watchers;
  timeouts: Timeouts;
  invitees: Invitees;
  canonical(name: string): string;
  needed(event: ClientNeededEvent): void;
}

/** Each wait may notify a person, so there are far fewer of them than of pending calls. */
const MAX_WAITS = { server: 100_000, conversation: 1000 };
/** How often a request is sent again to clients that seem to be there, and lose it. */
const MAX_REPEATS = 10;

/** Holds a call that lacks its executor, approver or answerer until one connects, for up to `waitForClientMs`. */
export class Absence {
  /** By conversation: a function for each wait, which ends the wait if its client has come. */
  readonly #waits = new Map<string, Set<() => void>>();
  #count = 0;
  readonly #waitedMs = new WeakMap<Call, number>();
  /** What nobody came for in each batch. Its later calls do not each wait for the same again. */
  readonly #inVain = new WeakMap<BatchOrder, Set<string>>();

  constructor(private readonly parts: AbsenceParts) {
    parts.watchers.onPresence((conversationId) => this.lookAgain(conversationId));
    parts.router.onChange(async (conversationId) => this.lookAgain(conversationId));
  }

  lookAgain(conversationId: string): void {
    const waits = this.#waits.get(conversationId);
    // Later, because the hook is in the middle of its change.
    if (waits) queueMicrotask(() => waits.forEach((look) => void look()));
  }

  hasWaited(call: Call): boolean {
    return this.#waitedMs.has(call);
  }

  /** Holds a call whose tool nobody offers, while a client that may offer it is missing. */
  readonly awaitTool: Gate = (call) => {
    if (this.#timeLeft(call) <= 0) return undefined;
    const { router, invitees, canonical } = this.parts;
    const { conversation, options } = call;
    const name = canonical(call.name);
    const runsTools = ({ tools }: Listener): boolean => [...tools.values()].some(({ spec }) => !spec.interactive);
    const isSettled = (): boolean =>
      router.offered(conversation, name, options.listener) !== undefined ||
      (conversation.listeners.some(runsTools) &&
        !router.boundHome(conversation.id, name) &&
        !invitees.expectsStranger(conversation.id));
    return this.#wait(call, name === "ask_user" ? "answer" : "executor", isSettled);
  };

  /** Holds a call until a connected client can run it, or show its question. */
  readonly awaitExecutor: Gate = (call) =>
    this.#timeLeft(call) <= 0 || call.tool.local
      ? undefined
      : this.#wait(call, call.spec.interactive ? "answer" : "executor", () => this.#hasExecutor(call));

  awaitApprover(call: Call, request: ApprovalRequest): ReturnType<Gate> {
    const isThere = (listener: Listener): boolean => canApprove(listener) && listener.peer.connected;
    return this.#wait(call, "approval", () => call.conversation.listeners.some(isThere), request);
  }

  /**
   * Sends a request once its client is there, and again if the client was lost before anything could happen.
   * `wait` is one of this class's gates.
   */
  persist<T>(
    call: Call,
    wait: Gate,
    send: () => T | Promise<T>,
    wasLost: (result: T) => boolean,
  ): T | Failure | Promise<T | Failure> {
    if (this.#timeLeft(call) <= 0) return send();
    const loop = async (): Promise<T | Failure> => {
      for (let repeats = 0; ; repeats++) {
        const refusal = await wait(call);
        if (refusal) return refusal;
        const result = await send();
        if (!wasLost(result) || call.interruption || this.#timeLeft(call) <= 0 || repeats === MAX_REPEATS)
          return result;
      }
    };
    return loop();
  }

  #timeLeft(call: Call): number {
    const most = this.parts.timeouts.ofClientWait(call);
    return most && most - (this.#waitedMs.get(call) ?? 0);
  }

  #hasExecutor(call: Call): boolean {
    const { conversation, tool, options, spec } = call;
    if (spec.interactive) {
      const { shownTo } = questionOf(call);
      return conversation.listeners.some((listener) => listener.peer.connected && shownTo(listener));
    }
    const executor = this.parts.router.executor(conversation, tool.spec.name, options.listener);
    if (!executor?.peer.connected) return false;
    // An approval can outlast its listener only if that has a name. Otherwise waiting longer would not help.
    const { authorization } = call;
    const isForNamed = authorization.kind === "approved" && authorization.describedBy?.name !== undefined;
    return !isForNamed || holdsOn(authorization, executor);
  }

  /** Resolves with nothing when the client has come or the time is up. The caller then fails as it would without waiting. */
  #wait(call: Call, need: ClientNeed, hasCome: () => boolean, request?: ApprovalRequest): ReturnType<Gate> {
    const order = placeOf(call)?.order;
    if (this.#timeLeft(call) <= 0 || hasCome() || (order && this.#inVain.get(order)?.has(need))) return undefined;
    const { id } = call.conversation;
    const waits = this.#waits.get(id) ?? new Set();
    if (this.#count >= MAX_WAITS.server || waits.size >= MAX_WAITS.conversation) {
      const limits = `${MAX_WAITS.conversation} in a conversation, ${MAX_WAITS.server} on a server`;
      return fail(call, "limit_reached", `Too many calls are waiting for a client (${limits}).`, { retryable: true });
    }
    if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);

    const since = performance.now();
    const { promise: ended, resolve } = deferred<boolean>();
    const look = (): void => void (hasCome() && resolve(true));
    const timer = setTimeout(resolve, this.#timeLeft(call), false);
    this.#waits.set(id, waits.add(look));
    this.#count++;
    this.parts.watchers.show(call, "waiting", undefined, { need });
    call.awaitPerson(true);
    this.#announce(call, need, request);

    return call.wait(ended).then((waited) => {
      clearTimeout(timer);
      this.#count--;
      if (waits.delete(look) && waits.size === 0) this.#waits.delete(id);
      call.awaitPerson(false);
      if ("ok" in waited) return waited;
      this.#waitedMs.set(call, waited.value ? (this.#waitedMs.get(call) ?? 0) + performance.now() - since : Infinity);
      if (!waited.value && order) this.#inVain.set(order, (this.#inVain.get(order) ?? new Set<string>()).add(need));
      this.parts.watchers.show(call, "pending");
      return undefined;
    });
  }

  #announce(call: Call, need: ClientNeed, request: ApprovalRequest | undefined): void {
    const { router, invitees, canonical, needed } = this.parts;
    const { id, listeners } = call.conversation;
    const name = canonical(call.name);
    const home = need === "executor" ? router.boundHome(id, name) : undefined;
    const away = listeners.flatMap(({ peer }) => (peer.connected ? [] : peer.subject));
    const subjects = home ? [home.subject] : [...new Set([...invitees.subjectsOf(id), ...away])];
    needed({ ...identityOf(call), name, need, subjects, ...(request && { request: structuredClone(request) }) });
  }
}

/** Whether a request's client went before it could act on it. A question that nobody answered did nothing either. */
export function lostItsClient(call: Call, { error }: Outcome): boolean {
  const harmless = error?.ran === "no" || (call.spec.interactive === true && call.spec.effect === "read");
  return harmless && (error?.code === "disconnected" || error?.code === "no_listener");
}
