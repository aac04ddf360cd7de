import type { Approve } from "../../protocol/approval.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Hook } from "../hook/hook.js";
import type { Run, Runner } from "../hook/pending.js";
import type { Store } from "../store/store.js";
import { Absence, type ClientNeededEvent, type Invitees, lostItsClient } from "./absence.js";
import { Approvals } from "./approval/approvals.js";
import { Asker } from "./approval/ask.js";
import { preparer } from "./approval/prepare.js";
import type { Audit } from "./audit.js";
import type { Place } from "./batch/order.js";
import { assignPlace, batchGates } from "./batch/stages.js";
import { findTool } from "./find-tool.js";
import { forwardToClient } from "./forward.js";
import { breaker } from "./guards/breaker.js";
import { budget } from "./guards/budget.js";
import { categoryTimeouts } from "./guards/category-timeouts.js";
import { Loops, wasReused } from "./guards/loops.js";
import type { Guards } from "./guards/options.js";
import { Reentrancy } from "./guards/reentrancy.js";
import { attemptsOf, retry } from "./guards/retry.js";
import { aroundHooks } from "./hooks/around.js";
import { afterHooks, beforeHooks, runBeforeHooks } from "./hooks/before-after.js";
import type { HookParts } from "./hooks/call-hooks.js";
import { Offer } from "./offer.js";
import { openTelemetry } from "./open-telemetry.js";
import { denyEarly, Judges } from "./policy/judge.js";
import { raiseTaint } from "./policy/taint.js";
import type { Progress, Recorder } from "./recorder.js";
import { ServerTools } from "./run-on-server.js";
import type { Settings } from "./settings.js";
import { type Shaping, shape } from "./shape/shape.js";
import { after, chain, type Gate, gate, type Stage } from "./stage.js";
import type { Timeouts } from "./timeouts.js";
import { coerceForHooks, validate } from "./validate.js";

export interface PipelineParts {
  hook: Pick<Hook, "limits" | "log" | "conversations" | "router" | "watchers" | "pending" | "forwarder">;
  settings: Settings;
  timeouts: Timeouts;
  guards: Guards;
  shaping: Shaping;
  store: Store;
  recorder: Recorder;
  audit: Audit;
  approve: Approve | undefined;
  invitees: Invitees;
  clientNeeded(event: ClientNeededEvent): void;
  /** Whether spans hold arguments and results. */
  includeContent: boolean;
  closed: AbortSignal;
  conversationWithin(call: Call): unknown;
}

/** The one chain of stages that every call goes down, and its outcome comes back up. */
export class Pipeline implements Runner {
  readonly run: Run;
  readonly recall: Runner["recall"];
  readonly offer: Offer;
  readonly loops: Loops | undefined;

  constructor(parts: PipelineParts) {
    const { settings, timeouts, guards, store, recorder, audit, approve, closed, conversationWithin, invitees } = parts;
    const { limits, log, conversations, router, watchers, pending, forwarder } = parts.hook;

    const judges = new Judges(settings, store);
    const offer = new Offer({ conversations, router, settings, judges, audit, log });
    const batch = batchGates(judges);
    const canonical = (name: string): string => settings.canonical(name);
    const absence = new Absence({ router, watchers, timeouts, invitees, canonical, needed: parts.clientNeeded });
    const hooks: HookParts = { settings, timeouts, limits, log, audit };
    const loops = guards.loops && new Loops(settings, guards.loops);
    const reentrancy = new Reentrancy();
    const serverTools = new ServerTools({
      reentrancy,
      watchers,
      recorder,
      timeouts,
      limits,
      closed,
      conversationWithin,
    });
    const approvals = new Approvals({
      judges,
      audit,
      store,
      recorder,
      forwarder,
      watchers,
      absence,
      limits,
      asker: new Asker({ absence, approve, recorder, watchers, timeouts, limits, log }),
      prepare: preparer({ forwarder, recorder, serverTools, timeouts, audit }),
      checkEdit: (call) => runBeforeHooks(hooks, call, false),
      takeSlot: batch.awaitSlot,
    });
    const shaped = shape(parts.shaping);
    const retrying = (applies: (call: Call) => boolean): Stage | undefined =>
      guards.retry && retry({ router, watchers, pending }, guards.retry, applies);

    const summon: Gate = (call) => {
      const joining = invitees.summon(call.conversation.id);
      return joining && call.wait(joining).then((waited) => ("ok" in waited ? waited : undefined));
    };
    // A call gives up its slot while it waits.
    const awaitExecutorAgain: Gate = (call) => {
      const waiting = absence.awaitExecutor(call);
      return waiting instanceof Promise ? waiting.then((refusal) => refusal ?? batch.awaitSlot(call)) : waiting;
    };
    const untilDelivered: Stage = (call, next) => {
      if (timeouts.ofClientWait(call) === 0) return next(call);
      const wait: Gate = () => (recorder.progressOf?.(call) === "forwarded" ? undefined : awaitExecutorAgain(call));
      return absence.persist<Outcome>(
        call,
        wait,
        () => next(call),
        (outcome) => lostItsClient(call, outcome),
      );
    };

    // A call that is taken over from a server that has stopped skips the stages which it had passed there.
    const skipIfCounted = skippedWhen(recorder, "counted", "checked", "forwarded");
    const skipIfChecked = skippedWhen(recorder, "checked", "forwarded");
    const skipIfForwarded = skippedWhen(recorder, "forwarded");

    this.run = chain(
      [
        openTelemetry(parts.includeContent),
        recorder.stage,
        gate(summon),
        skipIfChecked(gate(batch.awaitTurn)),
        skipIfChecked(coerceForHooks(router, settings, limits)),
        (guards.retry || loops) && markOutcome,
        aroundHooks(hooks, shaped),
        (guards.retry || loops) && markOutcome,
        shaped,
        skipIfChecked(loops?.count),
        skipIfChecked(retrying((call) => call.tool === undefined)),
        skipIfChecked(gate(absence.awaitTool)),
        skipIfChecked(findTool(router, offer)),
        skipIfChecked(reentrancy.stage),
        skipIfChecked(validate(limits)),
        skipIfChecked(gate(batch.awaitClear)),
        skipIfChecked(beforeHooks(hooks)),
        afterHooks(hooks),
        skipIfChecked(gate(batch.enter)),
        skipIfChecked(denyEarly(judges, audit)),
        skipIfChecked(loops?.stop),
        skipIfChecked(guards.breaker && breaker(router, guards.breaker)),
        skipIfCounted(guards.budget && budget(store, guards.budget)),
        skipIfChecked(guards.timeouts && categoryTimeouts(timeouts, guards.timeouts)),
        raiseTaint(store, (call) => judges.tracksTaint(call)),
        skipIfChecked(gate(absence.awaitExecutor)),
        skipIfChecked(gate(approvals.authorize)),
        approvals.answerExecutor,
        skipIfChecked(gate(batch.awaitSlot)),
        retrying(() => true),
        // A call that was taken over has no slot, and needs one only if it must be forwarded again.
        recorder.progressOf && skippedWhen(recorder, "new", "counted", "forwarded")(gate(batch.awaitSlot)),
        untilDelivered,
        skipIfForwarded(gate(approvals.recheck)),
        serverTools.stage,
      ],
      forwardToClient({ forwarder, watchers, recorder, timeouts, approvals }),
    );
    this.recall = (call, refusal) => recorder.recall(call, refusal);
    this.offer = offer;
    this.loops = loops;
  }

  /** The same pipeline, for the call that has this place in a batch. */
  inPlace(place: Place): Runner {
    const run: Run = (call) => {
      assignPlace(call, place);
      return this.run(call);
    };
    return { run, recall: this.recall };
  }
}

function skippedWhen(recorder: Recorder, ...reached: Progress[]): (stage: Stage | undefined) => Stage | undefined {
  const progressOf = recorder.progressOf?.bind(recorder);
  if (!progressOf) return (stage) => stage;
  return (stage) => stage && ((call, next) => (reached.includes(progressOf(call)) ? next(call) : stage(call, next)));
}

/** Puts on an outcome what the guards did. Hooks may replace outcomes, so this is done on both sides of `aroundCall`. */
const markOutcome: Stage = (call, next) =>
  after(next(call), (outcome) => {
    const attempts = attemptsOf(call);
    if (attempts !== undefined) outcome.attempts = attempts;
    if (wasReused(call)) outcome.reused = true;
    return outcome;
  });
