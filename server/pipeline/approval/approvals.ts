import { approvalRequest, DENIALS, readPreparation } from "../../../base/approval.js";
import { makesGrant } from "../../../base/grants.js";
import { NEEDS_APPROVAL, NEEDS_DECISION } from "../../../protocol/approval.js";
import type { ClientFrame } from "../../../protocol/frames.js";
import type { Limits } from "../../../protocol/limits.js";
import type { Failure, Outcome } from "../../../protocol/outcome.js";
import type { Effect } from "../../../protocol/tool.js";
import { worstEffect } from "../../../protocol/trust.js";
import { takesProvisional, UNCONDITIONAL } from "../../hook/authorization.js";
import type { Call } from "../../hook/call.js";
import { noteRefuser } from "../../hook/ended-by.js";
import type { Forwarder } from "../../hook/forwarder.js";
import type { Listener } from "../../hook/listener.js";
import { fail, textOf } from "../../hook/outcomes.js";
import type { Run } from "../../hook/pending.js";
import type { ClientApprovals } from "../../hook/request.js";
import type { Watchers } from "../../hook/watchers.js";
import type { Store } from "../../store/store.js";
import { type Absence, lostItsClient } from "../absence.js";
import type { Audit, Verdict } from "../audit.js";
import { placeOf } from "../batch/stages.js";
import { infoOf } from "../call-info.js";
import { hookWantsEffect } from "../hooks/before-after.js";
import type { Judge, Judges } from "../policy/judge.js";
import type { Recorder } from "../recorder.js";
import { addNote } from "../shape/notes.js";
import { after, type Gate, type Stage } from "../stage.js";
import { replaceArguments } from "../validate.js";
import type { Asker } from "./ask.js";
import { acceptOffer, offerFor } from "./grants.js";
import { type Description, descriptionIn, type Prepare } from "./prepare.js";

const MAX_NOTE_CHARS = 2000;

interface ApprovalParts {
  judges: Judges;
  audit: Audit;
  asker: Asker;
  prepare: Prepare;
  store: Store;
  recorder: Recorder;
  forwarder: Forwarder;
  watchers: Watchers;
  absence: Absence;
  limits: Limits;
  /** Runs the `beforeCall` hooks on arguments that a person has edited. */
  checkEdit(call: Call): Promise<Failure | undefined>;
  /** Holds an approved call until its batch has room for it again. */
  takeSlot: Gate;
}

/** Decides on a call's own effect, gets a person's approval where one is needed, and sets `call.authorization`. */
export class Approvals implements ClientApprovals {
  /** Calls that the server itself refused, which have been audited already. */
  readonly #refused = new WeakSet<Call>();

  /** The ruling under which each provisional call was forwarded. It is audited once the executor has confirmed it. */
  readonly #provisional = new WeakMap<Call, Verdict>();

  constructor(private readonly parts: ApprovalParts) {}

  /** Gets what the server's policies want, before the call goes on. */
  readonly authorize: Gate = (call) => {
    if (!this.#concerns(call)) return undefined;
    return after(this.parts.judges.informed(call), (judge) => this.#authorize(call, judge));
  };

  /** Audits the executor's refusals, and decides on a call that the executor hands back, which is then forwarded afresh. */
  readonly answerExecutor: Stage = (call, next) => {
    if (!this.#concerns(call) && this.parts.recorder.progressOf?.(call) !== "forwarded") return next(call);
    this.parts.judges.expire(call);
    return after(next(call), (outcome) =>
      outcome.ok && call.authorization.kind !== "provisional" ? outcome : this.#answerExecutor(call, outcome, next),
    );
  };

  /** The policy or the taint may have changed while a call waited for a person or a client. A yes never overrides a denial. */
  readonly recheck: Gate = (call) => {
    const { judges, absence } = this.parts;
    if (!call.approvedBy && !(absence.hasWaited(call) && judges.applyTo(call))) return undefined;
    judges.expire(call);
    // Taint only ever asks for an approval, so a call that has one is spared the read.
    return after(call.approvedBy ? judges.of(call) : judges.informed(call), (judge) => this.#recheck(call, judge));
  };

  #recheck(call: Call, judge: Judge): ReturnType<Gate> {
    const { audit } = this.parts;
    const { kind } = call.authorization;
    const onEffect = judge.rule({ effect: call.effect });
    if (onEffect.verdict === "deny") return this.#refuse(call, audit.deny(call, onEffect));
    // Nobody has described an unconditional call, and its executor is given no terms, so it may have any effect.
    const ruling = kind === "unconditional" && onEffect.verdict === "allow" ? judge.worst : onEffect;
    if (ruling.verdict === "allow" || call.approvedBy || kind === "approved" || kind === "mustAsk") return undefined;
    return this.#refuseUnasked(
      call,
      ruling,
      ruling.by === "taint" && ruling.reason
        ? ruling.reason
        : "The policy has changed while this call waited, and now wants an approval.",
    );
  }

  confirmed(call: Call, by: Listener | undefined, reported: Effect | undefined): void {
    const { authorization } = call;
    if (authorization.kind !== "provisional") return;
    const judge = this.parts.judges.of(call);
    const within = reported && worstEffect(reported, authorization.effect) === authorization.effect;
    const { effect } = judge.believed({ effect: within ? reported : authorization.effect });
    call.authorization = { kind: "allowed", effect, describedBy: by };
    const run = placeOf(call)?.run;
    if (run) run.writes = effect !== "read";
    this.parts.audit.note(call, this.#provisional.get(call) ?? { verdict: "allow", by: "default" });
  }

  timeLeft(call: Call): number {
    return this.parts.asker.timeLeft(call);
  }

  waited(call: Call, ms: number): void {
    this.parts.asker.waited(call, ms);
  }

  /** A person on the executor allowed a call that is waiting there. Resolves with why it may not go on, if it may not. */
  async review(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    const { takeSlot, recorder } = this.parts;
    const refusal =
      (await this.#acceptApproval(call, by, status)) ?? (await takeSlot(call)) ?? (await this.recheck(call));
    if (!refusal && status.args !== undefined) await recorder.argumentsEdited?.(call);
    return refusal;
  }

  /** False for the plain call that no policy, hook, subscriber or listener has a say in. */
  #concerns(call: Call): boolean {
    const { judges, audit } = this.parts;
    if (call.authorization.kind !== "unconditional" || call.conversation.remoteApprovals > 0) return true;
    return judges.applyTo(call) || hookWantsEffect(call) || audit.wanted(call);
  }

  #authorize(call: Call, judge: Judge): ReturnType<Gate> {
    if (!hookWantsEffect(call)) {
      const { worst } = judge;
      if (worst.verdict === "allow") return void this.parts.audit.note(call, worst);
      if (this.#allowProvisionally(call, judge)) return undefined;
    }
    return this.#prepare(call).then((described) => ("ok" in described ? described : this.#decide(call, described)));
  }

  /** Saves the round trip of preparing: the executor itself checks that the call's effect is one that the policies allow. */
  #allowProvisionally(call: Call, judge: Judge): boolean {
    const place = placeOf(call);
    // After a write whose end is unknown only reads may start, which the batch must know beforehand.
    if (call.tool.local || call.spec.interactive || place?.order.followsUnknownWrite(place)) return false;
    const effect = judge.mostAllowed;
    const executor = effect && this.parts.forwarder.route(call);
    if (!executor || "ok" in executor || !takesProvisional(executor)) return false;
    this.#provisional.set(call, judge.rule({ effect }));
    call.authorization = { kind: "provisional", effect, describedBy: executor };
    return true;
  }

  /** Rules on a call whose effect its executor has described. */
  async #decide(call: Call, description: Description): Promise<Failure | undefined> {
    const { judges, audit } = this.parts;
    const { prepared, executor } = description;
    const judge = await judges.informed(call);
    const ruling = judge.rule(prepared);
    if (ruling.verdict === "deny") return audit.deny(call, ruling);
    call.authorization = { kind: "allowed", effect: prepared.effect, describedBy: executor };
    if (ruling.verdict === "allow") return void audit.note(call, ruling);
    return this.#obtain(call, description, ruling, judge.grounds(prepared), judge.unallowed(prepared));
  }

  async #answerExecutor(call: Call, first: Outcome, next: Run): Promise<Outcome> {
    const { audit, watchers } = this.parts;
    let outcome = first;
    const isHandedBack = (category: string): boolean =>
      outcome.error?.code === "denied" && outcome.error.category === category;
    if (isHandedBack(NEEDS_DECISION) && call.authorization.kind === "provisional") {
      call.authorization = UNCONDITIONAL;
      call.acted = call.ran !== "no";
      watchers.show(call, "pending");
      const description = this.#believed(call, descriptionIn(outcome.output, call, call.executor));
      outcome = this.#refuse(call, await this.#decide(call, description)) ?? (await next(call));
    } else if (outcome.ok || outcome.error.ran === "maybe") {
      // The executor's confirmation may have been lost with its socket.
      this.confirmed(call, call.executor, undefined);
    }
    if (isHandedBack(NEEDS_APPROVAL) && call.authorization.kind !== "approved") {
      // The executor's own rules want a person, on any device.
      const description = this.#believed(call, { ...descriptionIn(outcome.output, call, call.executor), asks: false });
      const refusal = await this.#obtain(call, description, { verdict: "ask", by: "client" }, ["trust"]);
      outcome = refusal ?? (await next(call));
    }
    if (!outcome.ok && !this.#refused.has(call)) audit.noteExecutor(call, outcome, call.executor);
    return outcome;
  }

  /** Gets a yes for a call that needs one: from a standing grant, from the executor's own prompt, or by asking. */
  async #obtain(
    call: Call,
    description: Description,
    ruling: Verdict,
    grounds: string[],
    unallowed = description.prepared,
  ): Promise<Failure | undefined> {
    const { store, audit, asker } = this.parts;
    const { prepared, executor: describedBy, asks } = description;
    const { effect } = prepared;
    const offer = await offerFor(store, call, unallowed, grounds);
    if (!offer) {
      // A client leaves its sandbox only on an approval that has the digest.
      const digest = prepared.unsandboxed ? prepared.digest : undefined;
      call.authorization = { kind: "approved", effect, describedBy, digest };
      return void audit.note(call, { verdict: "allow", by: "grant" });
    }
    audit.note(call, ruling);
    if (asks && describedBy && asker.speaksForServer(describedBy)) {
      // The executor will prompt its person anyway, so that one prompt answers for the server too.
      call.authorization = { kind: "mustAsk", effect, describedBy, reason: ruling.reason ?? "", offer };
      return undefined;
    }

    const answer = await asker.ask(
      call,
      approvalRequest(infoOf(call), call.spec, prepared, offer, ruling.reason),
      describedBy,
    );
    if ("ok" in answer) {
      audit.note(call, { verdict: "deny", by: "nobody", reason: answer.error.message });
      return this.#refuse(call, answer);
    }
    const { decision, by } = answer;
    if (decision.decision === "deny") {
      call.acted = true;
      noteRefuser(call, { subject: by?.peer.subject, name: by?.name });
      audit.note(call, { verdict: "deny", by: "person", subject: by?.peer.subject, reason: decision.feedback });
      return this.#refuse(call, fail(call, "denied", DENIALS.refused(decision.feedback), { category: "refused" }));
    }
    this.#noteYes(call, by);
    if (makesGrant(decision, prepared)) await acceptOffer(store, call, offer, decision.allEdits);
    const edited = decision.args && ((await this.#edit(call, decision.args)) ?? (await this.#prepare(call)));
    if (edited && "ok" in edited) return this.#refuse(call, edited);
    const approved = edited ? edited.prepared : prepared;
    call.authorization = { kind: "approved", effect: approved.effect, digest: approved.digest, describedBy };
    // Outside a batch the recheck follows at once. In one, a denial should not wait for a slot.
    return placeOf(call) && this.recheck(call);
  }

  /** Judges the call as the executor's person approved it. */
  async #acceptApproval(call: Call, by: Listener, status: ClientFrame<"ToolStatus">): Promise<Failure | undefined> {
    const { judges, audit, asker, store } = this.parts;
    const before = call.authorization;
    // What was decided earlier covers only the arguments that it was decided on.
    const kept = status.args === undefined && before.kind !== "unconditional" ? before : undefined;
    this.#noteYes(call, by);
    const refusal = status.args === undefined ? undefined : await this.#edit(call, status.args);
    if (refusal) return refusal;

    const judge = await judges.informed(call);
    const prepared = judge.believed(readPreparation(status, kept?.effect ?? "destructive"));
    const ruling = judge.rule(prepared);
    if (ruling.verdict === "deny") return this.#refuse(call, audit.deny(call, ruling));
    const approved = kept?.kind === "approved" || asker.speaksForServer(by);
    if (ruling.verdict === "ask" && !approved) {
      return this.#refuseUnasked(
        call,
        ruling,
        "As it now stands, this call needs an approval that its client cannot give.",
      );
    }
    const judged = { effect: prepared.effect, describedBy: by };
    const digest = kept?.kind === "approved" ? kept.digest : undefined;
    call.authorization = approved ? { kind: "approved", digest, ...judged } : { kind: "allowed", ...judged };
    if (approved && status.scope === "conversation" && before.kind === "mustAsk" && before.offer)
      await acceptOffer(store, call, before.offer, status.allEdits);
    return undefined;
  }

  async #prepare(call: Call): Promise<Description | Failure> {
    const { absence, prepare } = this.parts;
    const wasLost = (result: Description | Failure): boolean => "ok" in result && lostItsClient(call, result);
    const description = await absence.persist(call, absence.awaitExecutor, () => prepare(call), wasLost);
    return "ok" in description ? description : this.#believed(call, description);
  }

  /** The executor's description of the call, as far as the policies believe it now. */
  #believed(call: Call, description: Description): Description {
    const { judges } = this.parts;
    judges.expire(call);
    return { ...description, prepared: judges.of(call).believed(description.prepared) };
  }

  /** Arguments that a person changed are checked like the model's, and the model is told. */
  async #edit(call: Call, args: unknown): Promise<Failure | undefined> {
    const refusal = replaceArguments(call, args, this.parts.limits);
    const shown = textOf(call.args);
    const cut = shown.length > MAX_NOTE_CHARS ? `${shown.slice(0, MAX_NOTE_CHARS)}…` : shown;
    addNote(call, `A person changed this call's arguments to: ${cut}`);
    return this.#refuse(call, refusal ?? (await this.parts.checkEdit(call)));
  }

  #noteYes(call: Call, by: Listener | undefined): void {
    this.parts.judges.expire(call);
    call.approvedBy = { subject: by?.peer.subject, name: by?.name };
    this.parts.audit.note(call, { verdict: "allow", by: "person", subject: by?.peer.subject });
  }

  #refuseUnasked(call: Call, ruling: Verdict, why: string): Failure {
    const reason = `${why} Make it again to ask for that.`;
    this.parts.audit.note(call, { ...ruling, verdict: "deny", by: "nobody", reason });
    return this.#refuse(call, fail(call, "denied", reason, { category: "no_approver" }));
  }

  #refuse<T extends Failure | undefined>(call: Call, refusal: T): T {
    if (refusal) this.#refused.add(call);
    return refusal;
  }
}
