import type { Failure, Outcome } from "../../protocol/outcome.js";
import { isIdempotent } from "../../protocol/tool.js";
import type { Cluster } from "../cluster/cluster.js";
import { CallJournal } from "../cluster/journal/call-journal.js";
import {
  nodeOf,
  type OpenRecord,
  type OutcomeRecord,
  outcomeKey,
  replyKey,
  stored,
} from "../cluster/journal/records.js";
import type { Call } from "../hook/call.js";
import { OfferedTool } from "../hook/catalog.js";
import { acknowledge, type Delivery, UNRECORDED } from "../hook/delivery.js";
import { fail } from "../hook/outcomes.js";
import { changed, NO_RESULT, type Run } from "../hook/pending.js";
import { Place } from "./batch-order.js";
import type { PipelineContext } from "./context.js";
import { recorded, recordOf } from "./record.js";
import type { Stage } from "./stage.js";

/** How often a dispatch looks for the outcome of a call that another server is running. */
const POLL_MS = { first: 10, most: 250 };

/** With a durable store: a call is recorded before it is forwarded, and its outcome before anyone is told. */
export class Journaling {
  #made = 0;

  constructor(
    private readonly context: PipelineContext,
    private readonly cluster: Cluster,
    /** The way of a call that a server before us had let through. */
    private readonly rejoin: Run,
  ) {}

  readonly stage: Stage = async (call, next) => {
    const { store, hub } = this.context;
    const position = call.place instanceof Place ? call.place.position : 0;
    const own = `${this.cluster.nodes.id}/${++this.#made}`;
    const journal = new CallJournal(store, call, own, position, hub.forwarder.timeouts);
    const hasTurn = call.options.turnId !== undefined;
    let way: Run | Outcome = next;
    try {
      const following = this.cluster.follow(call.conversation.id);
      if (following) await following;
      if (hasTurn) way = (await this.#claim(call, journal)) ?? (await this.#wayOf(call, journal, next));
    } catch (error) {
      this.cluster.storeFailed(error, call);
      // An inherited record is all that says that the call was sent, so it stays.
      if (journal.takenOver) this.#leave(call, journal);
      else this.#release(journal);
      // Whether its turn has run it before is just what the store would have said.
      return fail(call, UNRECORDED.code, UNRECORDED.message, { ran: hasTurn ? "maybe" : "no" });
    }
    if (typeof way !== "function") return way;

    call.journal = journal;
    let outcome: Outcome;
    try {
      outcome = await way(call);
    } catch (error) {
      this.cluster.storeFailed(error, call);
      outcome = fail(call, "unavailable", "The server failed while handling the call.", {
        ran: call.acted ? "maybe" : "no",
      });
      // Recording this would put it in the place of a result that the client has, or will have.
      if (hasTurn && (journal.takenOver || journal.record.started)) {
        this.#leave(call, journal);
        return outcome;
      }
    }
    // Only to learn what the other server made of it: a call cannot take the way twice.
    if (journal.lost && hasTurn && !call.acted && !call.interruption) return this.stage(call, unrecorded);
    const overruled = hasTurn && store.bus && !outcome.ok && (await this.#overruled(call, journal, outcome));
    return overruled || this.#close(call, journal, outcome);
  };

  /** Records that a server tool is about to run. */
  readonly beforeLocal: Stage = (call, next) => {
    const { journal } = call;
    if (!call.tool.local || !(journal instanceof CallJournal) || !journal.record.turn) return next(call);
    return journal.noteLocal(this.context.hub.forwarder.timeoutOf(call)).then(
      () => next(call),
      () => unrecorded(call),
    );
  };

  /** Makes the call ours. Resolves with an outcome instead where it has one, or gets one from another server. */
  async #claim(call: Call, journal: CallJournal): Promise<Outcome | undefined> {
    const { store, hub } = this.context;
    const { timeoutMs, approvalTimeoutMs } = hub.forwarder.timeouts;
    const giveUpAt = performance.now() + (call.options.timeoutMs ?? timeoutMs + approvalTimeoutMs);
    await this.cluster.chores.finish(choreOf(call));
    for (let pause = POLL_MS.first; ; pause = Math.min(pause * 2, POLL_MS.most)) {
      // In this order, since a call that ends writes its outcome before it gives up its record.
      const [held, known] = await Promise.all([journal.claim.write(journal.record), recorded(store, call)]);
      if (known && held === true) this.#release(journal);
      else if (known && held && held !== true) this.#tidy(journal, () => journal.claim.clear(held));
      if (known || held === true) return known;
      const record = held?.value as unknown as OpenRecord | undefined;
      if (record && record.turn?.fingerprint !== call.fingerprint) return changed(call);
      const node = nodeOf(held?.holder);
      const left = record && (node === this.cluster.nodes.id || !(await this.cluster.nodes.isAlive(node)));
      if (left && (await journal.takeOver(record, held?.holder))) return undefined;
      const stopped = await this.#pause(call, pause, giveUpAt);
      if (stopped) return stopped;
    }
  }

  async #pause(call: Call, ms: number, giveUpAt: number): Promise<Failure | undefined> {
    let timer: NodeJS.Timeout | undefined;
    if (!call.interruption) await call.wait(new Promise((resolve) => (timer = setTimeout(resolve, ms))));
    clearTimeout(timer);
    const late = {
      code: "timeout",
      message: "Another server is running this call, and it gave no result in time.",
    } as const;
    const stop = call.interruption ?? (performance.now() >= giveUpAt ? late : undefined);
    return stop && fail(call, stop.code, stop.message, { ran: "maybe" });
  }

  /** A call that may be running is joined. Failing that, it is forwarded afresh only if that is harmless. */
  async #wayOf(call: Call, journal: CallJournal, afresh: Run): Promise<Run> {
    const { started, steps } = journal.record;
    if (!started) return afresh;
    call.acted = true;
    call.ran = started.ran === "yes" ? "yes" : "maybe";
    // The stages take it that a call which may have run has a tool.
    call.spec = started.spec;
    if (call.place instanceof Place)
      call.place.run = { call, writes: (started.terms?.effect ?? started.spec.effect) !== "read" };
    const [heir] = journal.heirs;
    if (started.on === "client" && (heir || (await journal.hasResult()))) {
      call.tool = heir?.listener.tools.get(started.spec.name) ?? new OfferedTool(started.spec, this.context.hub.log);
      call.spec = { ...started.spec, description: call.tool.spec.description, inputSchema: call.tool.spec.inputSchema };
      call.executor = started.spec.interactive ? undefined : heir?.listener;
      call.args = started.args ?? call.args;
      call.terms = started.terms;
      call.describedBy = started.terms && heir?.listener;
      call.approvedBy = started.approvedBy;
      call.grantOnOffer = started.grantOnOffer;
      call.notes = started.notes;
      call.timeoutMs = steps.call?.timeoutMs;
      return this.rejoin;
    }
    journal.callOffInherited("call");
    if (isIdempotent(started.spec)) return afresh;
    const message = "The server stopped after this call was started, and its result cannot be found.";
    return () => fail(call, started.on === "client" ? "disconnected" : "unavailable", message);
  }

  /**
   * A server that was frozen may wake to a failure of its own, such as a timeout, in a call that another has taken
   * over. That is neither recorded nor given as proof that nothing ran.
   */
  async #overruled(call: Call, journal: CallJournal, { error }: Failure): Promise<Outcome | undefined> {
    if (error.ran === "yes" || journal.lost || Object.keys(journal.record.steps).length === 0) return undefined;
    const held = await journal.claim.write(journal.record).catch(() => true);
    if (held === true) return undefined;
    const known = await recorded(this.context.store, call).catch(() => undefined);
    if (!held && !known) return undefined;
    detachReplies(call);
    const code = NO_RESULT.has(error.code) ? error.code : "unavailable";
    return known ?? fail(call, code, "Another server has taken this call over.", { ran: "maybe" });
  }

  async #close(call: Call, journal: CallJournal, outcome: Outcome): Promise<Outcome> {
    const { store } = this.context;
    const hasTurn = call.options.turnId !== undefined;
    // What a shutdown cut short stays open, for the next server to take up.
    const cutShort =
      this.cluster.closing && NO_RESULT.has(outcome.error?.code) && call.interruption?.code !== "cancelled";
    if (hasTurn && (cutShort || (journal.lost && !outcome.ok))) {
      // That server will want the answers that clients have given, so they are not told to forget them.
      detachReplies(call);
      return outcome;
    }
    journal.callOffInherited();
    if (!hasTurn || !call.acted) {
      this.#release(journal);
      return outcome;
    }

    outcome.durationMs = performance.now() - call.startedAt;
    const value = recordOf(call, outcome);
    const write = () => store.swap(outcomeKey(call), { from: undefined, to: journal.claim.own, value });
    try {
      const first = await write();
      this.#release(journal);
      return first === true || !first ? outcome : (first.value as unknown as OutcomeRecord).outcome;
    } catch (error) {
      this.cluster.storeFailed(error, call);
      // The client keeps the result until it is recorded after all.
      const { answered } = call;
      call.answered = undefined;
      this.cluster.chores.add(choreOf(call), async () => {
        await write();
        acknowledge(answered);
        await journal.claim.release();
      });
      const advice = call.ran === "yes" ? " The tool ran, so do not call it again to get its result." : "";
      return fail(call, "unavailable", `The call ended, but its outcome could not be recorded.${advice}`);
    }
  }

  #release(journal: CallJournal): void {
    this.#tidy(journal, () => journal.claim.release());
  }

  /** Leaves a call open, for whichever server dispatches its turn again. */
  #leave(call: Call, journal: CallJournal): void {
    const replies = detachReplies(call);
    const keep = ({ ticket, result = {} }: Delivery): Promise<void> =>
      this.context.store.set(replyKey(call.conversation.id, ticket), stored(result));
    this.#tidy(journal, async () => {
      await Promise.all(replies.map(keep));
      for (const { listener, ticket } of replies) listener.link.acknowledge?.(ticket);
      await journal.claim.abandon();
    });
  }

  #tidy({ claim }: CallJournal, chore: () => Promise<unknown>): void {
    void this.cluster.chores.attempt(claim.own, chore);
  }
}

const unrecorded = (call: Call): Failure => fail(call, UNRECORDED.code, UNRECORDED.message);

/** Takes a call's replies from it, so that its end does not acknowledge them. */
function detachReplies(call: Call): Delivery[] {
  const replies = [];
  for (let delivery = call.answered; delivery; delivery = delivery.earlier) replies.push(delivery);
  for (const { listener, ticket } of replies) listener.deliveries.delete(ticket);
  call.answered = undefined;
  return replies;
}

const choreOf = (call: Call): string => JSON.stringify(outcomeKey(call));
