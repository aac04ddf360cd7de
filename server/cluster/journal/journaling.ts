import { errorFields } from "../../../base/log.js";
import type { Failure, Outcome, Ran } from "../../../protocol/outcome.js";
import { isIdempotent } from "../../../protocol/tool.js";
import type { Call } from "../../hook/call.js";
import { acknowledge, type Delivery } from "../../hook/delivery.js";
import type { Forwarder } from "../../hook/forwarder.js";
import type { Listener } from "../../hook/listener.js";
import { fail } from "../../hook/outcomes.js";
import { changed, NO_RESULT, type Run } from "../../hook/pending.js";
import { type ClientRequest, UNRECORDED } from "../../hook/request.js";
import { placeOf } from "../../pipeline/batch/stages.js";
import type { Progress, Recorder } from "../../pipeline/recorder.js";
import type { Stage } from "../../pipeline/stage.js";
import type { Timeouts } from "../../pipeline/timeouts.js";
import type { Directory } from "../directory.js";
import type { Peering } from "../peering.js";
import { CallJournal } from "./call-journal.js";
import {
  nodeOf,
  type OpenRecord,
  type OutcomeRecord,
  openKey,
  outcomeIn,
  outcomeKey,
  recorded,
  recordOf,
  replyKey,
  stored,
} from "./records.js";

/** How often a dispatch looks for the outcome of a call that another server is running. */
const POLL_MS = { first: 10, most: 250 };

/** The start of the retry keys of the writes that release or abandon an open record. */
const TIDY = "tidy ";

interface JournalingParts extends Peering {
  directory: Directory;
  forwarder: Forwarder;
  timeouts: Timeouts;
}

/** The recorder for a durable store: a call is recorded before it is forwarded, and its outcome before anyone is told. */
export class Journaling implements Recorder {
  #made = 0;

  constructor(private readonly parts: JournalingParts) {}

  /** Tries once more to remove the records that the store's failure left behind, since no later server would. */
  close(): void {
    this.parts.retries.hurry(TIDY);
  }

  readonly stage: Stage = (call, next) => this.#run(call, next, next);

  /** `afresh` runs a call from its start, and `rejoin` one that another server had forwarded. */
  async #run(call: Call, afresh: Run, rejoin: Run): Promise<Outcome> {
    const { store, timeouts, directory } = this.parts;
    const position = placeOf(call)?.position ?? 0;
    const own = `${this.parts.nodes.id}/${++this.#made}`;
    const journal = new CallJournal(store, call, own, position, timeouts);
    const hasTurn = call.options.turnId !== undefined;
    let way: Run | Outcome = afresh;
    try {
      const following = directory.follow(call.conversation.id);
      if (following) await following;
      if (hasTurn) way = (await this.#claim(call, journal)) ?? afresh;
      if (way === afresh && journal.takenOver) way = await this.#wayOf(call, journal, afresh, rejoin);
    } catch (error) {
      this.#storeFailed(error, call);
      // An inherited record is all that says that the call was sent, so it stays.
      if (journal.takenOver) this.#leave(call, journal);
      else this.#release(journal);
      return hasTurn ? this.#unclaimed(call, journal) : unrecorded(call, "no");
    }
    if (typeof way !== "function") return way;

    call.journal = journal;
    let outcome: Outcome;
    try {
      const running = way(call);
      if (hasTurn && running instanceof Promise && !journal.claim.written) this.#recordWaiting(call, journal);
      outcome = await running;
    } catch (error) {
      this.#storeFailed(error, call);
      outcome = fail(call, "unavailable", "The server failed while handling the call.", {
        ran: call.acted ? "maybe" : "no",
      });
      // Recording this failure would put it in the place of a result that the client has, or will have.
      if (hasTurn && (journal.takenOver || journal.record.started)) {
        this.#leave(call, journal);
        return outcome;
      }
    }
    // Another server has taken the call. This server waits for it, or rejoins what it forwarded, but starts nothing anew.
    if (journal.lost && hasTurn && !call.acted && !call.interruption) return this.#run(call, refuse, rejoin);
    const overruled = hasTurn && store.bus && !outcome.ok && (await this.#overruled(call, journal, outcome));
    return overruled || (await this.#close(call, journal, outcome));
  }

  async recall(call: Call, refusal: Failure): Promise<Outcome> {
    const { store } = this.parts;
    try {
      const [open, outcome] = await Promise.all([store.get(openKey(call, "")), recorded(store, call)]);
      return outcome ?? ((open as OpenRecord | undefined)?.started ? mayHaveRun(call, refusal) : refusal);
    } catch {
      return mayHaveRun(call, refusal);
    }
  }

  park(call: Call, request: ClientRequest, listener?: Listener): Promise<Outcome> {
    const { forwarder } = this.parts;
    const journal = journalOf(call);
    if (!journal) return forwarder.park(call, request, listener);
    // V8 makes a function literal that is assigned to a property in the old generation, which would keep the call alive.
    request.beforeSend = journal.note.bind(journal, request);
    return journal.park(request, (inherited) => forwarder.park(call, request, listener, inherited));
  }

  progressOf(call: Call): Progress {
    return journalOf(call)?.progress ?? "new";
  }

  beforeServerRun(call: Call): Promise<void> | undefined {
    const journal = journalOf(call);
    return journal?.record.turn && journal.noteLocal(this.parts.timeouts.of(call));
  }

  argumentsEdited(call: Call): Promise<void> | undefined {
    return journalOf(call)?.noteEdit();
  }

  /** Makes the call this server's. Resolves with an outcome instead where it has one, or gets one from another server. */
  async #claim(call: Call, journal: CallJournal): Promise<Outcome | undefined> {
    const { store, retries } = this.parts;
    const { timeoutMs, approvalTimeoutMs } = this.parts.timeouts;
    const giveUpAt = performance.now() + (call.options.timeoutMs ?? timeoutMs + approvalTimeoutMs);
    if (!retries.isEmpty) await retries.finish(retryKeyOf(call));
    if (!store.bus) {
      // No other server can make the call, so a new one needs no record until its first ticket, or until it waits.
      const [open, found] = await Promise.all([store.get(journal.claim.key), store.get(journal.outcomeKey)]);
      if (!open) return outcomeIn(found, call);
    }
    for (let pause = POLL_MS.first; ; pause = Math.min(pause * 2, POLL_MS.most)) {
      // In this order, since a call that ends writes its outcome before it gives up its record.
      const [held, found] = await Promise.all([journal.claim.write(journal.record), store.get(journal.outcomeKey)]);
      const known = outcomeIn(found, call);
      if (known && held === true) this.#release(journal);
      else if (known && held && held !== true) this.#tidy(journal, () => journal.claim.clear(held));
      if (known || held === true) return known;
      const record = held?.value as unknown as OpenRecord | undefined;
      if (record && record.turn?.fingerprint !== call.fingerprint) return changed(call);
      const node = nodeOf(held?.holder);
      const left = record && (node === this.parts.nodes.id || !(await this.parts.nodes.isAlive(node)));
      if (left && (await journal.takeOver(record, held?.holder))) return undefined;
      if (record?.ended && !left) return endedUnrecorded(call, record.ended);
      // While the store refuses writes, as Redis does when it is full, the other server can record no outcome.
      if (record) await this.parts.nodes.checkWritable();
      const stopped = await this.#pause(call, pause, giveUpAt);
      if (stopped) return stopped;
    }
  }

  /** Records a call that waits before its first ticket, so that after a crash `unfinishedTurns` lists it. */
  #recordWaiting(call: Call, journal: CallJournal): void {
    journal.claim.write(journal.record).catch((error) => {
      this.#storeFailed(error, call);
      call.interrupt(UNRECORDED);
    });
  }

  /** The outcome of a call that could not be claimed. A store that refuses writes may still say whether the call has run. */
  async #unclaimed(call: Call, { takenOver }: CallJournal): Promise<Outcome> {
    const { store } = this.parts;
    try {
      const [found, outcome] = await Promise.all([store.get(openKey(call, "")), recorded(store, call)]);
      const open = found as OpenRecord | undefined;
      if (outcome) return outcome;
      if (open?.ended) return endedUnrecorded(call, open.ended);
      // A live server that holds the record could still start the call.
      return unrecorded(call, !open || (takenOver && !open.started) ? "no" : "maybe");
    } catch {
      return unrecorded(call, "maybe");
    }
  }

  async #pause(call: Call, ms: number, giveUpAt: number): Promise<Failure | undefined> {
    if (!call.interruption) await call.sleep(ms);
    const late = {
      code: "timeout",
      message: "Another server is running this call, and it gave no result in time.",
    } as const;
    const stop = call.interruption ?? (performance.now() >= giveUpAt ? late : undefined);
    return stop && fail(call, stop.code, stop.message, { ran: "maybe" });
  }

  /** A call that may be running is joined. Failing that, it is forwarded afresh only if that is harmless. */
  async #wayOf(call: Call, journal: CallJournal, afresh: Run, rejoin: Run): Promise<Run> {
    const { started, steps } = journal.record;
    if (!started) return afresh;
    call.acted = true;
    call.ran = started.ran === "yes" ? "yes" : "maybe";
    // The stages assume that a call which may have run has a definition.
    call.spec = started.spec;
    const place = placeOf(call);
    if (place) place.run = { call, writes: (started.terms?.effect ?? started.spec.effect) !== "read" };
    if (started.on === "client" && (journal.heirs.length > 0 || (await journal.hasResult()))) {
      journal.restore(started, this.parts.hook.log);
      if (steps.call) this.parts.timeouts.choose(call, steps.call.timeoutMs);
      return rejoin;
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
    const known = await recorded(this.parts.store, call).catch(() => undefined);
    if (!held && !known) return undefined;
    detachReplies(call);
    const code = NO_RESULT.has(error.code) ? error.code : "unavailable";
    return known ?? fail(call, code, "Another server has taken this call over.", { ran: "maybe" });
  }

  async #close(call: Call, journal: CallJournal, outcome: Outcome): Promise<Outcome> {
    const { store } = this.parts;
    const hasTurn = call.options.turnId !== undefined;
    // What a shutdown cut short stays open, for the next server to take up.
    const cutShort =
      this.parts.closing.aborted && NO_RESULT.has(outcome.error?.code) && call.interruption?.code !== "cancelled";
    if (hasTurn && (cutShort || (journal.lost && !outcome.ok))) {
      // The next server will want the answers that clients have given, so they are not told to forget them.
      detachReplies(call);
      return outcome;
    }
    journal.callOffInherited();
    if (!hasTurn || !call.acted) {
      this.#release(journal);
      return outcome;
    }

    outcome.durationMs = call.clock.elapsedMs;
    const value = recordOf(call, outcome);
    const write = () => store.swap(journal.outcomeKey, { from: undefined, to: journal.claim.own, value });
    try {
      const first = await write();
      this.#release(journal);
      return first === true || !first ? outcome : (first.value as unknown as OutcomeRecord).outcome;
    } catch (error) {
      this.#storeFailed(error, call);
      // The client keeps the result until it is recorded after all.
      const { answered } = call;
      call.answered = undefined;
      this.parts.retries.add(retryKeyOf(call), async () => {
        await write();
        acknowledge(answered);
        await journal.claim.release();
      });
      // A store that is nearly full refuses a large outcome, and may still take this note for other servers' dispatches.
      if (store.bus && journal.claim.written)
        journal.claim.write({ ...journal.record, ended: call.ran }).catch(() => {});
      return endedUnrecorded(call, call.ran);
    }
  }

  #storeFailed(error: unknown, { conversation, id }: Call): void {
    this.parts.hook.log.error(
      { conversationId: conversation.id, callId: id, ...errorFields(error) },
      "the store failed",
    );
  }

  #release(journal: CallJournal): void {
    this.#tidy(journal, () => journal.claim.release());
  }

  /** Leaves a call open, for whichever server dispatches its turn again. */
  #leave(call: Call, journal: CallJournal): void {
    const replies = detachReplies(call);
    const keep = ({ ticket, result = {} }: Delivery): Promise<void> =>
      this.parts.store.set(replyKey(call.conversation.id, ticket), stored(result));
    this.#tidy(journal, async () => {
      await Promise.all(replies.map(keep));
      for (const { listener, ticket } of replies) listener.peer.acknowledge?.(ticket);
      await journal.claim.abandon();
    });
  }

  #tidy({ claim }: CallJournal, operation: () => Promise<unknown>): void {
    operation().catch(() => this.parts.retries.add(`${TIDY}${claim.own}`, operation));
  }
}

const journalOf = (call: Call) => call.journal as CallJournal | undefined;
const unrecorded = (call: Call, ran: Ran): Failure => fail(call, UNRECORDED.code, UNRECORDED.message, { ran });
const refuse: Run = (call) => unrecorded(call, call.ran);

function endedUnrecorded(call: Call, ran: Ran): Failure {
  const advice = ran === "yes" ? " The tool ran, so do not call it again to get its result." : "";
  return fail(call, "unavailable", `The call ended, but its outcome could not be recorded.${advice}`, { ran });
}

/** Takes a call's replies from it, so that its end does not acknowledge them. */
function detachReplies(call: Call): Delivery[] {
  const replies = [];
  for (let delivery = call.answered; delivery; delivery = delivery.earlier) replies.push(delivery);
  for (const { listener, ticket } of replies) listener.deliveries.delete(ticket);
  call.answered = undefined;
  return replies;
}

const retryKeyOf = (call: Call): string => JSON.stringify(outcomeKey(call));

/** A refusal says that the tool did not run. This is the refusal where the store cannot confirm that. */
const mayHaveRun = (call: Call, { error }: Failure): Failure =>
  fail(call, error.code, error.message, { ...error, ran: "maybe" });
