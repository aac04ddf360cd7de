import type { ClientFrame } from "../../protocol/frames.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import type { Run } from "../hook/pending.js";
import { Approvals } from "./approval.js";
import { aroundHooks } from "./around-hooks.js";
import { callHooks } from "./call-hooks.js";
import type { PipelineContext } from "./context.js";
import { resolveName } from "./offer.js";
import { batchStages } from "./order.js";
import { denyEarly } from "./policy/judge.js";
import { recall, record } from "./record.js";
import { runOnServer } from "./run-on-server.js";
import { addNotes } from "./shape.js";
import { chain, type Stage } from "./stage.js";
import { raiseTaint } from "./taint.js";
import { validate } from "./validate.js";

/** The one way that every call takes. */
export class Pipeline {
  readonly run: Run;
  readonly #approvals: Approvals;
  readonly #awaitSlot: Stage;

  constructor(private readonly context: PipelineContext) {
    const { hub } = context;
    const batch = batchStages(context);
    this.#approvals = new Approvals(context);
    this.#awaitSlot = batch.awaitSlot;
    this.run = chain(
      [
        record(context),
        batch.awaitTurn,
        aroundHooks(context),
        addNotes,
        resolveName(context),
        validate(hub.limits),
        batch.awaitClear,
        callHooks(context),
        batch.enter,
        denyEarly(context),
        raiseTaint(context),
        this.#approvals.stage,
        batch.awaitSlot,
        runOnServer(context),
      ],
      (call) => hub.forwarder.forward(call),
    );
  }

  /** The recorded outcome of a call that cannot take the way, if its turn has made it before. */
  recall(call: Call): Promise<Outcome | undefined> {
    return recall(this.context, call);
  }

  /** The stages that a call passes again when a person on its executor has allowed it. */
  async approved(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    const refusal = await this.#approvals.approvedOnClient(call, by, status);
    if (refusal) return refusal;
    const passed = await this.#awaitSlot(call, () => PASSED);
    return passed.ok ? undefined : passed;
  }
}

const PASSED = { ok: true } as Outcome;
