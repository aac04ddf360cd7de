import { nanoid } from "nanoid";
import { callSafely } from "../../base/emitter.js";
import { errorFields, type Logger } from "../../base/log.js";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Outcome } from "../../protocol/outcome.js";
import { isRecord, type Value } from "../../protocol/value.js";
import type { Call } from "./call.js";
import type { CallPhase, WaitCause } from "./call-clock.js";
import type { Conversations } from "./conversations.js";
import { personWhoEnded } from "./ended-by.js";
import { fingerprintOf } from "./fingerprint.js";
import type { Listener } from "./listener.js";

export type CallState = ServerFrame<"CallUpdate">["call"];

type OnProgress = (update: unknown) => void;

/** For each call that watchers have seen: the key under which they track it, and the arguments last sent to them. */
const shown = new WeakMap<Call, { key: string; args: Value | undefined }>();

/** How many of each call's progress updates have been sent to watchers. */
const progressCounts = new WeakMap<Call, number>();

/** Tells of each call's life: to the listeners that watch its conversation, its dispatchers, and the hook's owner. */
export class Watchers {
  /** The `onProgress` callbacks of the dispatches that have joined a call. */
  readonly #joined = new WeakMap<Call, Set<OnProgress>>();

  readonly #onPresence: ((conversationId: string) => void)[] = [];

  constructor(
    private readonly conversations: Conversations,
    private readonly log: Logger,
    private readonly changed: (call: Call, outcome: Outcome | undefined) => void,
  ) {}

  /** Moves a call to a phase. */
  show(call: Call, phase: CallPhase, outcome?: Outcome, cause?: WaitCause): void {
    call.clock.enter(phase, cause);
    if (call.conversation.watchers > 0) this.#tell(call, outcome);
    this.changed(call, outcome);
  }

  #tell(call: Call, outcome: Outcome | undefined): void {
    const state = outcome ? describeFinished(call, outcome) : describe(call);
    // Arguments can be large, so they are sent only when they are news.
    if (shown.get(call)?.args === call.args) state.args = undefined;
    shown.set(call, { key: state.key, args: call.args });

    broadcast(call, state);
  }

  /** A call that never got an entry is news to the application, but not to watchers. */
  turnedAway(call: Call, outcome: Outcome): void {
    this.changed(call, outcome);
  }

  progress(call: Call, progress: unknown): void {
    if (call.conversation.watchers > 0) {
      const progressSeq = (progressCounts.get(call) ?? 0) + 1;
      progressCounts.set(call, progressSeq);
      broadcast(call, { ...describe(call), args: undefined, progress, progressSeq });
    }
    const fields = { conversationId: call.conversation.id, callId: call.id };
    const report = (error: unknown): void =>
      this.log.error({ ...fields, ...errorFields(error) }, "an onProgress callback failed");
    if (call.options.onProgress) callSafely(call.options.onProgress, progress, report);
    for (const onProgress of this.#joined.get(call) ?? []) callSafely(onProgress, progress, report);
  }

  /** Gives a call's progress to one more callback, until the function that this returns is called. */
  followProgress(call: Call, onProgress: OnProgress): () => void {
    const joined = this.#joined.get(call) ?? new Set();
    this.#joined.set(call, joined.add(onProgress));
    return () => joined.delete(onProgress);
  }

  /** Calls `handler` whenever a listener has come, gone, lost or regained its socket, or replaced its tools. */
  onPresence(handler: (conversationId: string) => void): void {
    this.#onPresence.push(handler);
  }

  /** Tells watchers who listens. Each server tells its own clients, since each knows all the listeners. */
  presence(conversationId: string): void {
    for (const handler of this.#onPresence) handler(conversationId);
    const conversation = this.conversations.find(conversationId);
    if (conversation.watchers === 0) return;
    const listeners = conversation.listeners.map(({ id, name, about, peer: { subject, connected }, tools }) => ({
      info: about,
      id,
      subject,
      name,
      connected,
      tools: [...tools.values()].map(({ spec }) => ({ name: spec.name, effect: spec.effect })),
    }));
    for (const { watch, peer, listenerId } of conversation.listeners) {
      if (watch && !peer.remote) peer.send({ type: "Presence", conversationId, listenerId, listeners });
    }
  }

  /** Shows a watching listener the calls that are open. */
  catchUp(listener: Listener): void {
    if (!listener.watch) return;
    for (const call of this.conversations.find(listener.conversationId).calls.values()) send(listener, describe(call));
  }
}

/** The key under which watchers know a call. */
export function watchedKeyOf(call: Call): string {
  // A call that another server takes up is still the same call to a watcher.
  const { turnId } = call.options;
  const key =
    shown.get(call)?.key ?? (turnId === undefined ? nanoid(12) : fingerprintOf([turnId, call.key]).slice(0, 16));
  if (!shown.has(call)) shown.set(call, { key, args: undefined });
  return key;
}

export function describeFinished(call: Call, { ok, error, content, output, durationMs }: Outcome): CallState {
  const state = describe(call);
  // A command that exits with an error is a call that succeeded, which a person should still see as a failure.
  const exitCode = isRecord(output) && Number.isInteger(output.exit_code) ? output.exit_code : undefined;
  const blocks = content.map((block) => ({ ...block }));
  state.outcome = { ok, error: error && { ...error }, content: blocks, durationMs, exitCode };
  state.endedBy = error && personWhoEnded(call, error);
  return state;
}

function describe(call: Call): CallState {
  const { executor } = call;
  return {
    key: watchedKeyOf(call),
    callId: call.id,
    name: call.name.slice(0, 100),
    state: call.clock.phase,
    need: call.clock.cause?.need,
    askedOn: call.clock.cause?.askedOn,
    turnId: call.turnId,
    childId: call.agent?.childId,
    args: call.args,
    elapsedMs: Math.round(call.clock.elapsedMs),
    runningMs: Math.round(call.clock.runningMs),
    approvedBy: call.approvedBy,
    executor: executor && { id: executor.id, name: executor.name },
  };
}

function broadcast(call: Call, state: CallState): void {
  for (const listener of call.conversation.listeners) if (listener.watch) send(listener, state);
}

function send({ peer, conversationId, listenerId }: Listener, call: CallState): void {
  const backlog = call.progress === undefined ? peer.backlogProblem?.(call) : undefined;
  peer.send({ type: "CallUpdate", conversationId, listenerId, call: backlog ? withoutBodies(call, backlog) : call });
}

/** The update without arguments and result. A burst of large calls would otherwise drop the watcher's connection, and with it the calls that it runs. */
function withoutBodies(call: CallState, why: string): CallState {
  const content = [{ type: "text", text: `The result is not shown. ${why}` }];
  return { ...call, args: undefined, outcome: call.outcome && { ...call.outcome, content } };
}
