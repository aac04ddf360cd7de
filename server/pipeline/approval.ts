import { approvalRequest, DENIALS, makesGrant, type Prepared, readPreparation } from "../../base/approval.js";
import { NEEDS_APPROVAL } from "../../protocol/approval.js";
import type { ClientFrame } from "../../protocol/frames.js";
import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { Call } from "../hook/call.js";
import type { Listener } from "../hook/listener.js";
import { fail, textOf } from "../hook/outcomes.js";
import type { Run } from "../hook/pending.js";
import { askPerson, canApprove } from "./ask.js";
import { audit, auditExecutor, type DecisionEvent } from "./audit.js";
import { runBeforeHooks } from "./call-hooks.js";
import { type CallIdentity, infoOf } from "./call-info.js";
import type { PipelineContext } from "./context.js";
import { grantKey } from "./grants.js";
import { deny } from "./offer.js";
import { Judge } from "./policy/judge.js";
import { type Description, prepare } from "./prepare.js";
import type { Stage } from "./stage.js";
import { replaceArguments } from "./validate.js";

const MAX_NOTE_CHARS = 2000;

/** Decides on a call's own effect, and gets a person's word where one is needed. */
export class Approvals {
  readonly #refused = new WeakSet<Call>();

  constructor(private readonly context: PipelineContext) {}

  readonly stage: Stage = (call, next) => {
    const { settings, events } = this.context;
    const { conversation } = call;
    const plain =
      !call.mustPrepare && settings.isPlain(conversation.id, call.scope) && conversation.remoteApprovals === 0;
    return plain && !events.wants(conversation.id, "decision") ? next(call) : this.#run(call, next);
  };

  /** A person on the executor allowed a call that is waiting there. Resolves with why it may not go on, if it may not. */
  async approvedOnClient(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    const { context } = this;
    const { args, scope, effect, caution } = status;
    const kept = args === undefined ? call.terms : undefined;
    this.#allowed(call, by);
    const refusal = args === undefined ? undefined : await this.#edit(call, args);
    if (refusal) return refusal;

    const judge = await Judge.informed(context, call);
    const prepared = judge.believed({ effect: effect ?? kept?.effect ?? "destructive", caution });
    const ruling = judge.rule(prepared);
    if (ruling.verdict === "deny") return this.#refuse(call, deny(context, call, ruling));
    const approved = kept?.approved || this.#answersForServer(by);
    if (ruling.verdict === "ask" && !approved) {
      const reason =
        "As it now stands, this call needs an approval that its client cannot give. Make it again to ask for that.";
      audit(context, call, { ...ruling, verdict: "deny", by: "nobody", reason });
      return this.#refuse(call, fail(call, "denied", reason, { category: "no_approver" }));
    }
    call.terms = { effect: prepared.effect, digest: kept?.digest, approved };
    call.describedBy = by;
    const key = call.grantOnOffer;
    if (key && approved && scope === "conversation")
      await context.store.set({ table: "grants", scope: call.conversation.id, key }, true);
    return undefined;
  }

  /** The policy may have changed while an approved call waited, and a yes never overrides a denial. */
  readonly recheck: Stage = (call, next) => (call.approvedBy && this.#recheck(call)) ?? next(call);

  #answersForServer(listener: Listener): boolean {
    return canApprove(listener) && !this.context.approve;
  }

  async #run(call: Call, next: Run): Promise<Outcome> {
    return (await this.#clear(call)) ?? this.cleared(call, next);
  }

  /** The rest of the stage, for a call that the server has cleared. Its host may still want a person's word. */
  readonly cleared: Stage = async (call, next) => {
    let outcome = await next(call);
    if (outcome.error?.code === "denied" && outcome.error.category === NEEDS_APPROVAL && !call.terms?.approved) {
      // The host's own rules want a person, and it takes their word from any device. It has not run the call.
      const prepared = new Judge(this.context, call).believed(readPreparation(outcome.output, call.spec.effect));
      const description = { prepared, executor: call.executor, asks: false };
      call.describedBy = call.executor;
      outcome =
        (await this.#obtain(call, description, { verdict: "ask", by: "client" }, ["trust"])) ?? (await next(call));
    }
    if (!outcome.ok && !this.#refused.has(call)) auditExecutor(this.context, call, outcome, call.executor);
    return outcome;
  };

  async #clear(call: Call): Promise<Failure | undefined> {
    const { context } = this;
    const judge = await Judge.informed(context, call);
    const { worst } = judge;
    if (worst.verdict === "allow" && !call.mustPrepare) return void audit(context, call, worst);
    const description = await prepare(context, call);
    if ("ok" in description) return description;
    const prepared = judge.believed(description.prepared);
    const now = await Judge.informed(context, call);
    const ruling = now.rule(prepared);
    if (ruling.verdict === "deny") return deny(context, call, ruling);
    call.terms = { effect: prepared.effect };
    call.describedBy = description.executor;
    if (ruling.verdict === "allow") return void audit(context, call, ruling);
    return this.#obtain(call, { ...description, prepared }, ruling, now.grounds(prepared));
  }

  /** Gets a yes for a call that needs one: from a standing grant, from the executor's own prompt, or by asking. */
  async #obtain(
    call: Call,
    description: Description,
    ruling: Omit<DecisionEvent, keyof CallIdentity>,
    grounds: string[],
  ): Promise<Failure | undefined> {
    const { context } = this;
    const { prepared, executor, asks } = description;
    const grant = await grantKey(context.store, call, prepared, grounds);
    if (await context.store.get(grant)) {
      call.terms = { effect: prepared.effect, approved: true };
      return void audit(context, call, { verdict: "allow", by: "grant" });
    }
    audit(context, call, ruling);
    if (asks && executor && this.#answersForServer(executor)) {
      // Only its own prompt satisfies the host, so that one prompt answers for both.
      call.terms = { effect: prepared.effect, mustAsk: ruling.reason ?? "" };
      call.grantOnOffer = grant.key;
      return undefined;
    }

    const request = approvalRequest(infoOf(call), call.spec, prepared, ruling.reason);
    const answer = await askPerson(context, call, request);
    if ("ok" in answer) {
      audit(context, call, { verdict: "deny", by: "nobody", reason: answer.error.message });
      return this.#refuse(call, answer);
    }
    const { decision } = answer;
    if (decision.decision === "deny") {
      call.acted = true;
      audit(context, call, {
        verdict: "deny",
        by: "person",
        subject: answer.by?.link.subject,
        reason: decision.feedback,
      });
      return this.#refuse(call, fail(call, "denied", DENIALS.refused(decision.feedback), { category: "refused" }));
    }
    this.#allowed(call, answer.by);
    if (makesGrant(decision, prepared)) await context.store.set(grant, true);
    const approved = decision.args ? await this.#editAndPrepare(call, decision.args) : prepared;
    if ("ok" in approved) return this.#refuse(call, approved);
    call.terms = { effect: approved.effect, digest: approved.digest, approved: true };
    return this.#recheck(call);
  }

  async #editAndPrepare(call: Call, args: unknown): Promise<Prepared | Failure> {
    const description = (await this.#edit(call, args)) ?? (await prepare(this.context, call));
    return "ok" in description ? description : new Judge(this.context, call).believed(description.prepared);
  }

  /** Arguments that a person changed are checked like the model's, and the model is told. */
  async #edit(call: Call, args: unknown): Promise<Failure | undefined> {
    const refusal = replaceArguments(call, args, this.context.hub.limits);
    const shown = textOf(call.args);
    const cut = shown.length > MAX_NOTE_CHARS ? `${shown.slice(0, MAX_NOTE_CHARS)}…` : shown;
    // A client tells the next server of its edit too.
    call.notes = [...new Set(call.notes).add(`A person changed this call's arguments to: ${cut}`)];
    return this.#refuse(call, refusal ?? (await runBeforeHooks(this.context, call, false)));
  }

  #recheck(call: Call): Failure | undefined {
    const ruling = new Judge(this.context, call).rule({ effect: call.terms?.effect ?? call.spec.effect });
    return ruling.verdict === "deny" ? this.#refuse(call, deny(this.context, call, ruling)) : undefined;
  }

  #allowed(call: Call, by: Listener | undefined): void {
    call.approvedBy = { subject: by?.link.subject, name: by?.name };
    audit(this.context, call, { verdict: "allow", by: "person", subject: by?.link.subject });
  }

  /** Marks a refusal as the server's own, which has been audited where it was made. */
  #refuse<T extends Failure | undefined>(call: Call, refusal: T): T {
    if (refusal) this.#refused.add(call);
    return refusal;
  }
}
