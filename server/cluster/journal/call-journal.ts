import { copyValue } from "../../../base/values.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { Value } from "../../../protocol/value.js";
import { type Call, fingerprintOf } from "../../hook/call.js";
import type { Delivery, Errand, Inherited, Journal } from "../../hook/delivery.js";
import type { Timeouts } from "../../hook/forwarder.js";
import type { Listener } from "../../hook/listener.js";
import { outcomeOf } from "../../hook/outcomes.js";
import type { Store } from "../../store/store.js";
import { Claim } from "./claim.js";
import { type OpenRecord, openKey, type Purpose, type ReplyRecord, replyKey, type Step } from "./records.js";

const purposeOf = (errand: Errand): Purpose => errand.purpose ?? "call";

/** A name is the model's text, and no tool has one this long. */
const MAX_NAME_CHARS = 200;

/** An approval stands only for the very request that was shown, with its preview, and for the machine that gave it. */
function aboutOf(errand: Errand, { describedBy: by }: Call): string {
  if (errand.purpose !== "approve") return "";
  const machine = by?.name === undefined ? by?.id : [by.link.subject, by.name];
  return fingerprintOf([errand.args, machine ?? null]);
}

/** One call's open record: every ticket is written before it is sent, and what a dead server sent is taken up. */
export class CallJournal implements Journal {
  readonly claim: Claim;
  record: OpenRecord;
  /** Another server has taken the call over. */
  lost = false;
  /** The record is, or may be, one that another server began. */
  takenOver = false;
  /** The steps of the server that held the call before, until each is taken up or called off. */
  #inherited: OpenRecord["steps"] = {};
  #current: Errand | undefined;
  readonly #given: Value;

  constructor(
    private readonly store: Store,
    private readonly call: Call,
    own: string,
    position: number,
    timeouts: Timeouts,
  ) {
    const { turnId } = call.options;
    this.claim = new Claim(store, openKey(call, own), own, timeouts);
    this.#given = call.args;
    this.record = { callId: call.id, name: call.name.slice(0, MAX_NAME_CHARS), startedAt: Date.now(), steps: {} };
    if (turnId === undefined) return;
    this.record.turn = {
      turnId,
      childId: call.scope?.childId,
      position,
      args: call.args,
      fingerprint: call.fingerprint,
      unlisted: Boolean(call.parent ?? call.problem) || call.name !== this.record.name || undefined,
    };
  }

  /** Takes a record from its holder, unless that has written it since. */
  async takeOver(record: OpenRecord, holder: string | undefined): Promise<boolean> {
    this.takenOver = true;
    if ((await this.claim.write(record, holder)) !== true) return false;
    this.record = record;
    this.#inherited = copyValue(record.steps) as OpenRecord["steps"];
    // One that was only queued has not been through the guards.
    this.call.recovered = record.started !== undefined || Object.keys(record.steps).length > 0;
    return true;
  }

  get joining(): boolean {
    return this.#inherited.call !== undefined;
  }

  /** The listeners of the inherited call that are still there. */
  get heirs(): Inherited[] {
    return this.#present(this.#inherited.call);
  }

  /** Whether a result of the inherited call is in the store. */
  async hasResult(): Promise<boolean> {
    return (await this.#storedReplies(this.#inherited.call)).length > 0;
  }

  note({ attempt: { errand }, listener, ticket }: Delivery): Promise<void> {
    const purpose = purposeOf(errand);
    // A question is open on many listeners. Any other ticket replaces the one before, which has ended.
    const earlier = errand.question && this.#current === errand ? (this.record.steps[purpose]?.tickets ?? []) : [];
    const step = {
      about: aboutOf(errand, this.call),
      timeoutMs: errand.timeoutMs,
      tickets: [...earlier, { listener: listener.id, ticket }],
    };
    this.#current = errand;
    return this.#write({ ...this.record.steps, [purpose]: step }, purpose === "call" ? "client" : undefined);
  }

  noteEdit(): Promise<void> {
    return this.#write(this.record.steps, "client");
  }

  /** Before a server tool runs. */
  noteLocal(timeoutMs: number): Promise<void> {
    return this.#write({ ...this.record.steps, call: { about: "", timeoutMs, tickets: [] } }, "server");
  }

  park(errand: Errand, park: (inherited: Inherited[]) => Promise<Outcome>): Promise<Outcome> {
    const purpose = purposeOf(errand);
    const step = this.#inherited[purpose];
    if (!step) return park([]);
    delete this.#inherited[purpose];
    // Preparing has no effects and its answer goes stale, so it is simply done again.
    if (purpose !== "prepare" && step.about === aboutOf(errand, this.call)) return this.#takeUp(errand, step, park);
    this.#callOff(step);
    return park([]);
  }

  /** Tells clients to drop what the server before us sent them and we did not take up. */
  callOffInherited(only?: Purpose): void {
    for (const [purpose, step] of Object.entries(this.#inherited)) {
      if (only && purpose !== only) continue;
      this.#callOff(step);
      delete this.#inherited[purpose as Purpose];
    }
  }

  async #takeUp(errand: Errand, step: Step, park: (inherited: Inherited[]) => Promise<Outcome>): Promise<Outcome> {
    const before = errand.purpose ? "no" : (this.record.started?.ran ?? "no");
    const fromStore = async (): Promise<Outcome | undefined> => {
      const replies = await this.#storedReplies(step);
      const { question } = errand;
      const answer = replies.find(
        ({ result }) => !question || !(result.isError || question.problemWith(result.output)),
      );
      // A failure settles a question only when nobody is left who could answer it.
      const failures = replies.filter(({ result }) => result.isError);
      const found = answer ?? (failures.length === step.tickets.length ? failures[0] : undefined);
      if (!found) return undefined;
      errand.answeredBy = this.#listener(found.listener);
      errand.subject.ran = before;
      this.#callOff(step);
      return outcomeOf(errand.subject, found.result);
    };
    const known = await fromStore();
    if (known) return known;
    const heirs = this.#present(step);
    // From here the deliveries themselves say whether it may have run.
    if (heirs.length > 0 && !this.call.interruption) errand.subject.ran = before;
    if (this.call.interruption) this.#callOff(step);
    this.#current = errand;
    const outcome = await park(heirs);
    // The result may have gone into the store, and been forgotten by the client, while we were asking for it.
    const missed = outcome.error?.code === "unavailable" || outcome.error?.code === "disconnected";
    return (missed && (await fromStore().catch(() => undefined))) || outcome;
  }

  async #write(steps: OpenRecord["steps"], on: "client" | "server" | undefined): Promise<void> {
    const { call } = this;
    this.record = { ...this.record, steps };
    if (on && this.record.turn) {
      const { terms, notes, approvedBy, grantOnOffer, ran } = call;
      const spec = { ...call.spec, description: "", inputSchema: {} };
      const args = call.args === this.#given ? undefined : call.args;
      this.record.started = { on, spec, args, terms, notes, approvedBy, grantOnOffer, ran };
    } else if (!on && call.ran === "no") {
      // Its client has handed it back for an approval, so for now it is not running, and never was.
      delete steps.call;
      delete this.record.started;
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
