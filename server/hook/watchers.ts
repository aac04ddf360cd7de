import { nanoid } from "nanoid";
import type { ServerFrame } from "../../protocol/frames.js";
import type { Outcome } from "../../protocol/outcome.js";
import { type Call, type CallPhase, fingerprintOf } from "./call.js";
import type { ConversationState } from "./conversation-state.js";
import type { Listener } from "./listener.js";

type CallState = ServerFrame<"CallUpdate">["call"];

/** Tells the listeners that watch a conversation of each call's life. */
export class Watchers {
  constructor(private readonly changed: (call: Call, outcome: Outcome | undefined) => void) {}

  /** Moves a call to a phase. */
  show(call: Call, phase: CallPhase, outcome?: Outcome): void {
    call.phase = phase;
    if (call.conversation.watchers > 0) this.#tell(call, outcome);
    this.changed(call, outcome);
  }

  #tell(call: Call, outcome: Outcome | undefined): void {
    const state = describe(call);
    // Arguments can be large, so they are sent only when they are news.
    if (call.shown?.args === call.args) state.args = undefined;
    call.shown = { key: state.key, args: call.args };
    if (outcome) {
      const { ok, error, content, durationMs } = outcome;
      state.outcome = { ok, error: error && { ...error }, content: content.map((block) => ({ ...block })), durationMs };
    }
    broadcast(call, state);
  }

  /** A call that never got an entry is news to the application, but not to watchers. */
  turnedAway(call: Call, outcome: Outcome): void {
    this.changed(call, outcome);
  }

  progress(call: Call, progress: unknown): void {
    if (call.conversation.watchers > 0) broadcast(call, { ...describe(call), args: undefined, progress });
  }

  /** Tells watchers who listens. Each server tells its own clients, since each knows all the listeners. */
  presence(conversation: ConversationState): void {
    if (conversation.watchers === 0) return;
    const listeners = conversation.listeners.map(({ id, name, link: { subject, connected }, tools }) => ({
      id,
      subject,
      name,
      connected,
      tools: [...tools.values()].map(({ spec }) => ({ name: spec.name, effect: spec.effect })),
    }));
    for (const { watch, link, listenerId } of conversation.listeners) {
      if (watch && !link.remote)
        link.send({ type: "Presence", conversationId: conversation.id, listenerId, listeners });
    }
  }

  /** Shows a listener what is open. */
  catchUp(listener: Listener): void {
    if (!listener.watch) return;
    for (const call of listener.conversation.calls.values()) send(listener, describe(call));
  }
}

function describe(call: Call): CallState {
  const { executor } = call;
  // A call that another server takes up is still the same call to a watcher.
  const { turnId } = call.options;
  call.shown ??= {
    key: turnId === undefined ? nanoid(12) : fingerprintOf([turnId, call.key]).slice(0, 16),
    args: undefined,
  };
  return {
    key: call.shown.key,
    callId: call.id,
    name: call.name.slice(0, 100),
    state: call.phase,
    turnId: call.turnId,
    childId: call.scope?.childId,
    args: call.args,
    elapsedMs: Math.round(performance.now() - call.startedAt),
    runningMs: Math.round(call.runningMs),
    approvedBy: call.approvedBy,
    executor: executor && { id: executor.id, name: executor.name },
  };
}

function broadcast(call: Call, state: CallState): void {
  for (const listener of call.conversation.listeners) if (listener.watch) send(listener, state);
}

function send({ link, conversation, listenerId }: Listener, call: CallState): void {
  const backlog = call.progress === undefined ? link.backlogProblem?.(call) : undefined;
  const shown = backlog ? withoutBodies(call, backlog) : call;
  link.send({ type: "CallUpdate", conversationId: conversation.id, listenerId, call: shown });
}

/** A burst of large calls would otherwise drop the watcher's connection, and with it the calls that it runs. */
function withoutBodies(call: CallState, why: string): CallState {
  const content = [{ type: "text", text: `The result is not shown. ${why}` }];
  return { ...call, args: undefined, outcome: call.outcome && { ...call.outcome, content } };
}
