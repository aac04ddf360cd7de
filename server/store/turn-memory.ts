import { Queue } from "../../base/queue.js";
import type { ErrorCode, Outcome, Ran } from "../../protocol/outcome.js";
import { type PackedOutcome, packedSize, packOutcome, unpackOutcome } from "./packed-outcome.js";

/** What is remembered of a call that a turn has made. */
export type Remembered =
  | { checksum: number; outcome: Outcome }
  /** The result has been dropped to make room. `code` is undefined for a success. */
  | { checksum: number; outcome: undefined; ran: Ran; code: ErrorCode | undefined };

const MAX_CALLS = 1_000_000;
/** Results of this size are dropped before smaller ones, whatever their age. */
const LARGE_BYTES = 16 * 1024;
/** The share of a limit that is freed at once, so that the owners need sorting only now and then. */
const FREED_SHARE = 1 / 16;
const SWEEP_MS = 60_000;

interface Finished {
  /** The conversation's table, and the call's key in it. */
  readonly table: Table;
  readonly key: string;
  readonly checksum: number;
  readonly expiresAt: number;
  readonly ran: Ran;
  readonly code: ErrorCode | undefined;
  result: PackedOutcome | undefined;
  bytes: number;
  readonly owner: Owner;
}

class Table extends Map<string, Finished> {
  constructor(readonly conversationId: string) {
    super();
  }
}

/** One subject's calls, and those of them that still have their results. Each queue is oldest first. */
class Owner {
  readonly calls = new Queue<Finished>();
  readonly large = new Queue<Finished>();
  readonly small = new Queue<Finished>();
  bytes = 0;
}

/**
 * The outcomes of calls that have a `turnId`, for a server without a durable store. A result is dropped long before
 * the fact that its call ran, and both are dropped from whichever subject holds the most.
 */
export class TurnMemory {
  readonly #tables = new Map<string, Table>();
  readonly #owners = new Map<string, Owner>();
  #calls = 0;
  #bytes = 0;
  #sweptAt = Date.now();

  constructor(
    private readonly ttlMs = 24 * 3_600_000,
    private readonly maxBytes = 64 * 1024 * 1024,
    private readonly maxCalls = MAX_CALLS,
  ) {}

  get(conversationId: string, key: string, call: { id: string; name: string }): Remembered | undefined {
    const found = this.#tables.get(conversationId)?.get(key);
    if (!found || found.expiresAt <= Date.now()) return undefined;
    const { checksum, result, ran, code } = found;
    return result ? { checksum, outcome: unpackOutcome(result, call) } : { checksum, outcome: undefined, ran, code };
  }

  /** Remembers an outcome, and charges its space to `subject`. */
  add(conversationId: string, key: string, subject: string, checksum: number, outcome: Outcome): void {
    const now = Date.now();
    if (now - this.#sweptAt > SWEEP_MS) this.#sweep(now);
    const table = this.#tables.get(conversationId) ?? new Table(conversationId);
    const owner = this.#owners.get(subject) ?? new Owner();
    if (table.size === 0) this.#tables.set(conversationId, table);
    if (owner.calls.length === 0) this.#owners.set(subject, owner);

    const result = packOutcome(outcome);
    const bytes = packedSize(result);
    const finished: Finished = {
      table,
      key,
      checksum,
      expiresAt: now + this.ttlMs,
      ran: outcome.error?.ran ?? "yes",
      code: outcome.error?.code,
      result,
      bytes,
      owner,
    };
    table.set(key, finished);
    owner.calls.push(finished);
    (bytes >= LARGE_BYTES ? owner.large : owner.small).push(finished);
    owner.bytes += bytes;
    this.#bytes += bytes;
    this.#calls++;
    if (this.#bytes > this.maxBytes || this.#calls > this.maxCalls) this.#makeRoom();
  }

  forget(conversationId: string): void {
    const table = this.#tables.get(conversationId);
    for (const finished of table?.values() ?? []) this.#dropResult(finished);
    table?.clear();
    this.#tables.delete(conversationId);
  }

  clear(): void {
    this.#tables.clear();
    this.#owners.clear();
    this.#calls = this.#bytes = 0;
  }

  #makeRoom(): void {
    const owners = [...this.#owners.values()];
    if (this.#bytes > this.maxBytes) {
      const dropResult = (owner: Owner): void => this.#dropResult(owner.large.shift() ?? owner.small.shift());
      takeFromLargest(owners, this.#bytes - this.maxBytes * (1 - FREED_SHARE), (owner) => owner.bytes, dropResult);
    }
    if (this.#calls > this.maxCalls) {
      const excess = this.#calls - this.maxCalls * (1 - FREED_SHARE);
      const dropCall = (owner: Owner): void => this.#dropOldestCall(owner);
      takeFromLargest(owners, excess, (owner) => owner.calls.length, dropCall);
    }
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [subject, owner] of this.#owners) {
      while ((owner.calls.first?.expiresAt ?? Infinity) <= now) this.#dropOldestCall(owner);
      if (owner.calls.length === 0) this.#owners.delete(subject);
    }
  }

  #dropResult(finished: Finished | undefined): void {
    if (!finished) return;
    this.#bytes -= finished.bytes;
    finished.owner.bytes -= finished.bytes;
    finished.bytes = 0;
    finished.result = undefined;
  }

  #dropOldestCall(owner: Owner): void {
    const finished = owner.calls.shift();
    if (!finished) return;
    this.#calls--;
    this.#dropResult(finished);
    for (const queue of [owner.large, owner.small]) if (queue.first === finished) queue.shift();
    const { table, key } = finished;
    // The key may belong to a later call by now, and the table to a conversation that has been forgotten.
    if (table.get(key) === finished && table.delete(key) && table.size === 0) this.#tables.delete(table.conversationId);
  }
}

/** Frees `excess` by cutting the largest holders down to one level, so that those below the level lose nothing. */
function takeFromLargest<T>(
  holders: T[],
  excess: number,
  held: (holder: T) => number,
  drop: (holder: T) => void,
): void {
  holders.sort((a, b) => held(b) - held(a));
  let level = Infinity;
  let sum = 0;
  for (const [i, holder] of holders.entries()) {
    if (held(holder) <= level && i > 0) break;
    sum += held(holder);
    level = (sum - excess) / (i + 1);
  }
  let left = excess;
  for (const holder of holders) {
    for (let before = held(holder); left > 0 && before > Math.max(level, 0); before = held(holder)) {
      drop(holder);
      left -= before - held(holder);
    }
  }
}
