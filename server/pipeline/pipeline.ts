import type { ClientFrame } from "../../protocol/frames.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import type { Run } from "../hook/pending.js";
import { openTelemetry } from "../telemetry/open-telemetry.js";
import { Approvals } from "./approval.js";
import { aroundHooks } from "./around-hooks.js";
import { afterHooks, callHooks } from "./call-hooks.js";
import type { PipelineContext } from "./context.js";
import { breaker } from "./guards/breaker.js";
import { budget } from "./guards/budget.js";
import { reentrancy } from "./guards/reentrancy.js";
import { retry } from "./guards/retry.js";
import { categoryTimeouts } from "./guards/timeouts.js";
import { Journaling } from "./journal.js";
import { resolveName } from "./offer.js";
import { batchStages } from "./order.js";
import { denyEarly } from "./policy/judge.js";
import { recall, record } from "./record.js";
import { runOnServer } from "./run-on-server.js";
import { shape } from "./shape/shape.js";
import { chain, type Stage } from "./stage.js";
import { raiseTaint } from "./taint.js";
import { validate } from "./validate.js";

/** The one way that every call takes. */
export class Pipeline {
  readonly run: Run;
  readonly #approvals: Approvals;
  readonly #awaitSlot: Stage;

  constructor(private readonly context: PipelineContext) {
    const { hub, guards, loops } = context;
    const shaped = shape(context.shaping);
    const batch = batchStages(context);
    this.#approvals = new Approvals(context);
    this.#awaitSlot = batch.awaitSlot;
    const { cluster, store } = context;
    // A call that a server before this one let through has had its checks. Its result has not.
    const again = chain([batch.awaitSlot, this.#approvals.recheck], (call) => hub.forwarder.forward(call));
    const rejoin = chain(
      [
        aroundHooks(context, shaped),
        shaped,
        afterHooks(context),
        raiseTaint(context),
        this.#approvals.cleared,
        guards.retry && retry(hub, guards.retry, () => true),
      ],
      (call) => (call.journal?.joining ? hub.forwarder.rejoin(call) : again(call)),
    );
    const journal = cluster && new Journaling(context, cluster, rejoin);
    this.run = chain(
      [
        openTelemetry(context.lifecycle.includeContent),
        journal?.stage ?? record(store),
        batch.awaitTurn,
        aroundHooks(context, shaped),
        shaped,
        loops?.count,
        guards.retry && retry(hub, guards.retry, (call) => call.tool === undefined),
        resolveName(context),
        reentrancy,
        validate(hub.limits),
        batch.awaitClear,
        callHooks(context),
        batch.enter,
        denyEarly(context),
        loops?.stop,
        guards.breaker && breaker(hub, guards.breaker),
        guards.budget && budget(context.store, guards.budget),
        guards.timeouts && categoryTimeouts(guards.timeouts),
        raiseTaint(context),
        this.#approvals.stage,
        batch.awaitSlot,
        guards.retry && retry(hub, guards.retry, () => true),
        this.#approvals.recheck,
        journal?.beforeLocal,
        runOnServer(context),
      ],
      (call) => hub.forwarder.forward(call),
    );
  }

  /** The recorded outcome of a call that cannot take the way, if its turn has made it before. */
  recall(call: Call, refusal: Failure): Promise<Outcome> {
    return recall(this.context.store, call, refusal);
  }

  /** The stages that a call passes again when a person on its executor has allowed it. */
  async approved(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    const refusal = await this.#approvals.approvedOnClient(call, by, status);
    if (refusal) return refusal;
    const passed = await this.#awaitSlot(call, () => this.#approvals.recheck(call, () => PASSED));
    if (!passed.ok) return passed;
    if (status.args !== undefined) await call.journal?.noteEdit();
    return undefined;
  }
}

const PASSED = { ok: true } as Outcome;
