import type { Logger } from "../../../base/log.js";
import { copyValue } from "../../../base/values.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { type Authorization, termsOf, UNCONDITIONAL } from "../../hook/authorization.js";
import type { Call } from "../../hook/call.js";
import { OfferedTool } from "../../hook/catalog.js";
import type { Delivery } from "../../hook/delivery.js";
import { fingerprintOf } from "../../hook/fingerprint.js";
import type { Listener } from "../../hook/listener.js";
import { outcomeOf } from "../../hook/outcomes.js";
import type { ClientRequest, Inherited } from "../../hook/request.js";
import type { Progress } from "../../pipeline/recorder.js";
import { addNote, notesOf } from "../../pipeline/shape/notes.js";
import type { Timeouts } from "../../pipeline/timeouts.js";
import type { RecordKey, Store } from "../../store/store.js";
import { Claim } from "./claim.js";
import { type OpenRecord, openKey, type ReplyRecord, replyKey, type Step, type StepName } from "./records.js";

const purposeOf = (request: ClientRequest): StepName => request.purpose ?? "call";

/** A name is the model's text, and no tool has one this long. */
const MAX_NAME_CHARS = 200;

/** An approval stands only for the very request that was shown, with its preview, and for the machine that gave it. */
function aboutOf(request: ClientRequest): string {
  const by = request.describedBy;
  if (request.purpose !== "approve") return "";
  const machine = by?.name === undefined ? by?.id : [by.peer.subject, by.name];
  return fingerprintOf([request.args, machine ?? null]);
}

function withStep(steps: OpenRecord["steps"], name: StepName, step: Step): OpenRecord["steps"] {
  const copy = Object.assign({}, steps);
  copy[name] = step;
  return copy;
}

/** One call's open record: every ticket is written before it is sent, and what a dead server sent is taken up. */
export class CallJournal {
  readonly claim: Claim;
  /** Where the outcome of a call with a `turnId` goes. */
  readonly outcomeKey: RecordKey;
  record: OpenRecord;
  /** Another server has taken the call over. */
  lost = false;
  /** The record is, or may be, one that another server began. */
  takenOver = false;
  /** How far the server before this one had taken the call. */
  #progress: Exclude<Progress, "forwarded"> = "new";
  /** The steps of the server that held the call before, until each is taken up or called off. */
  #inherited: OpenRecord["steps"] = {};
  #current: ClientRequest | undefined;

  constructor(
    private readonly store: Store,
    private readonly call: Call,
    own: string,
    position: number,
    timeouts: Timeouts,
  ) {
    const { turnId } = call.options;
    const key = openKey(call, own);
    this.outcomeKey = { table: "calls", scope: key.scope, key: key.key };
    this.claim = new Claim(store, key, own, timeouts, timeouts.ofClientWait(call));
    const name = call.name.slice(0, MAX_NAME_CHARS);
    // Every field is there from the start, since adding one to a copy made by spreading is slow.
    this.record = { callId: call.id, name, startedAt: Date.now(), steps: {}, turn: undefined, started: undefined };
    if (turnId === undefined) return;
    this.record.turn = {
      turnId,
      childId: call.agent?.childId,
      position,
      args: call.args,
      fingerprint: call.fingerprint,
      unlisted: Boolean(call.parent ?? call.problem) || call.name !== name || undefined,
    };
  }

  /** Takes a record from its holder, unless that has written it since. */
  async takeOver({ ended: _, ...record }: OpenRecord, holder: string | undefined): Promise<boolean> {
    this.takenOver = true;
    if ((await this.claim.write(record, holder)) !== true) return false;
    this.record = record;
    this.#inherited = copyValue(record.steps) as OpenRecord["steps"];
    // A call that was only queued in its batch has not been through the guards.
    if (record.started !== undefined || Object.keys(record.steps).length > 0) this.#progress = "counted";
    return true;
  }

  get progress(): Progress {
    return this.#progress === "checked" && this.#inherited.call ? "forwarded" : this.#progress;
  }

  /** Puts the call back as the server before this one had let it through, so that it skips its checks. */
  restore(started: NonNullable<OpenRecord["started"]>, log: Logger): void {
    const { call } = this;
    const executor = this.heirs[0]?.listener;
    call.tool = executor?.tools.get(started.spec.name) ?? new OfferedTool(started.spec, log);
    call.spec = { ...started.spec, description: call.tool.spec.description, inputSchema: call.tool.spec.inputSchema };
    call.executor = started.spec.interactive ? undefined : executor;
    call.args = started.args ?? call.args;
    call.authorization = authorizationOf(started, executor);
    call.approvedBy = started.approvedBy;
    for (const note of started.notes ?? []) addNote(call, note);
    this.#progress = "checked";
  }

  /** The listeners of the inherited call that are still there. */
  get heirs(): Inherited[] {
    return this.#present(this.#inherited.call);
  }

  /** Whether a result of the inherited call is in the store. */
  async hasResult(): Promise<boolean> {
    return (await this.#storedReplies(this.#inherited.call)).length > 0;
  }

  /** Resolves once the ticket is on record. */
  note(request: ClientRequest, { listener, ticket }: Delivery): Promise<void> {
    const purpose = purposeOf(request);
    // A question is open on many listeners. Any other ticket replaces the one before, which has ended.
    const earlier = request.question && this.#current === request ? (this.record.steps[purpose]?.tickets ?? []) : [];
    const step = {
      about: aboutOf(request),
      timeoutMs: request.timeoutMs,
      tickets: [...earlier, { listener: listener.id, ticket }],
    };
    this.#current = request;
    return this.#write(withStep(this.record.steps, purpose, step), purpose === "call" ? "client" : undefined);
  }

  noteEdit(): Promise<void> {
    return this.#write(this.record.steps, "client");
  }

  /** Before a server tool runs. */
  noteLocal(timeoutMs: number): Promise<void> {
    return this.#write(withStep(this.record.steps, "call", { about: "", timeoutMs, tickets: [] }), "server");
  }

  /** Calls `park` with the request's inherited tickets, unless its reply is in the store. */
  park(request: ClientRequest, park: (inherited: Inherited[]) => Promise<Outcome>): Promise<Outcome> {
    const purpose = purposeOf(request);
    const step = this.#inherited[purpose];
    if (!step) return park([]);
    delete this.#inherited[purpose];
    // Preparing has no effects and its answer goes stale, so it is simply done again.
    if (purpose !== "prepare" && step.about === aboutOf(request)) return this.#takeUp(request, step, park);
    this.#callOff(step);
    return park([]);
  }

  /** Tells clients to drop what the server before us sent them and we did not take up. */
  callOffInherited(only?: StepName): void {
    if (!this.takenOver) return;
    for (const [purpose, step] of Object.entries(this.#inherited)) {
      if (only && purpose !== only) continue;
      this.#callOff(step);
      delete this.#inherited[purpose as StepName];
    }
  }

  async #takeUp(
    request: ClientRequest,
    step: Step,
    park: (inherited: Inherited[]) => Promise<Outcome>,
  ): Promise<Outcome> {
    const before = request.purpose ? "no" : (this.record.started?.ran ?? "no");
    const fromStore = async (): Promise<Outcome | undefined> => {
      const replies = await this.#storedReplies(step);
      const { question } = request;
      const answer = replies.find(
        ({ result }) => !question || !(result.isError || question.problemWith(result.output)),
      );
      // A failure settles a question only when nobody is left who could answer it.
      const failures = replies.filter(({ result }) => result.isError);
      const found = answer ?? (failures.length === step.tickets.length ? failures[0] : undefined);
      if (!found) return undefined;
      request.answeredBy = this.#listener(found.listener);
      request.owner.ran = before;
      this.#callOff(step);
      return outcomeOf(request.owner, found.result);
    };
    const known = await fromStore();
    if (known) return known;
    const heirs = this.#present(step);
    // From here the deliveries themselves say whether it may have run.
    if (heirs.length > 0 && !this.call.interruption) request.owner.ran = before;
    if (this.call.interruption) this.#callOff(step);
    this.#current = request;
    const outcome = await park(heirs);
    // The result may have gone into the store, and been forgotten by the client, while we were asking for it.
    const missed = outcome.error?.code === "unavailable" || outcome.error?.code === "disconnected";
    return (missed && (await fromStore().catch(() => undefined))) || outcome;
  }

  async #write(steps: OpenRecord["steps"], on: "client" | "server" | undefined): Promise<void> {
    const { call } = this;
    this.record = { ...this.record, steps };
    if (on && this.record.turn) {
      const { authorization, approvedBy, ran } = call;
      const [terms, notes] = [termsOf(authorization), notesOf(call)];
      const offer = authorization.kind === "mustAsk" ? authorization.offer : undefined;
      const spec = { ...call.spec, description: "", inputSchema: {} };
      const args = call.args === call.given ? undefined : call.args;
      this.record.started = { on, spec, args, terms, notes, approvedBy, offer, ran };
    } else if (!on && call.ran === "no") {
      // The client has handed the call back for an approval, so the call is not running, and never was.
      delete steps.call;
      this.record.started = undefined;
    }
    if ((await this.claim.write(this.record)) === true) return;
    this.lost = true;
    throw new Error("Another server has taken the call over.");
  }

  async #storedReplies(step: Step | undefined): Promise<{ listener: string; result: ReplyRecord }[]> {
    const tickets = step?.tickets ?? [];
    const results = await Promise.all(
      tickets.map(({ ticket }) => this.store.get(replyKey(this.call.conversation.id, ticket))),
    );
    return tickets.flatMap(({ listener }, i) => (results[i] ? { listener, result: results[i] as ReplyRecord } : []));
  }

  #listener(id: string): Listener | undefined {
    return this.call.conversation.listeners.find((listener) => listener.id === id);
  }

  #present(step: Step | undefined): Inherited[] {
    return (step?.tickets ?? []).flatMap(({ listener: id, ticket }) => {
      const listener = this.#listener(id);
      return listener ? { listener, ticket } : [];
    });
  }

  #callOff(step: Step): void {
    for (const { listener, ticket } of this.#present(step)) listener.cancel(ticket, "cancelled");
  }
}

function authorizationOf(
  { terms, spec, offer, grantOnOffer }: NonNullable<OpenRecord["started"]>,
  describedBy: Listener | undefined,
): Authorization {
  if (!terms) return UNCONDITIONAL;
  const judged = { effect: terms.effect ?? spec.effect, describedBy };
  if (terms.provisional) return { kind: "provisional", ...judged };
  if (terms.approved) return { kind: "approved", digest: terms.digest, ...judged };
  if (terms.mustAsk === undefined) return { kind: "allowed", ...judged };
  return { kind: "mustAsk", reason: terms.mustAsk, offer: offer ?? grantOnOffer, ...judged };
}
