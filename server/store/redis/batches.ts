import type { Redis } from "ioredis";
import { nanoid } from "nanoid";
import { type Argument, Connection, type Settings } from "./connection.js";
import { checkPermissions } from "./permissions.js";
import { FAILED, RECORDS_SCRIPT, type Verb } from "./records-script.js";

/** One operation of `RECORDS_SCRIPT`, where its arguments are described. */
export interface Operation {
  verb: Verb;
  key: string;
  field?: string;
  from?: string;
  to?: string;
  ttlMs?: number;
  /** Given for every verb but `get`, `delete` and `list`. */
  value?: Buffer | string;
}

interface Batch {
  number: number;
  startedAt: number;
  /** Each key's place in the script's `KEYS`. */
  keys: Map<string, number>;
  /** Six items for each operation. The driver takes about a microsecond for each argument, so these go as one. */
  plan: (string | number)[];
  values: Argument[];
  bytes: number;
  callers: Caller[];
}

/** A class, because V8 would make a burst of object literals in the old generation, where they keep their calls alive. */
class Caller {
  constructor(
    readonly resolve: (reply: never) => void,
    readonly reject: (error: Error) => void,
  ) {}
}

/**
 * A full batch blocks Redis for about a millisecond. It is sent at once, so that Redis works while the next batch
 * fills.
 */
const MAX_OPERATIONS = 64;
const MAX_BYTES = 1024 * 1024;
/** How long Redis keeps the receipts (see `RECORDS_SCRIPT`) after the deadline of the last batch. */
const RECEIPT_MARGIN_MS = 60_000;

/**
 * Sends operations in order, batching those of one turn of the event loop, without waiting for earlier answers. If a
 * batch fails as a whole, for any reason, the connection is replaced and every unanswered batch is sent again.
 */
export class Batches {
  readonly #connection: Connection;
  readonly #receipts: string;
  /** Oldest first. The last batch may still be `#filling`. */
  readonly #unanswered: Batch[] = [];
  #filling: Batch | undefined;
  #count = 0;
  #sha = "";
  /**
   * Redis's clock minus this process's. Deadlines are sent in Redis's time, so that Redis refuses a batch that has
   * already timed out here.
   */
  #clockOffset = 0;
  #timer: NodeJS.Timeout | undefined;
  #closed: Promise<void> | undefined;
  #onIdle: (() => void) | undefined;

  constructor(private readonly settings: Settings) {
    this.#receipts = `${settings.root}receipts:{${nanoid()}}`;
    this.#connection = new Connection(
      settings,
      (client) => {
        for (const batch of this.#unanswered) if (batch !== this.#filling) void this.#send(client, batch);
      },
      async (client) => {
        await checkPermissions(client, settings.root);
        const [sha, [seconds, micros]] = await Promise.all([client.script("LOAD", RECORDS_SCRIPT), client.time()]);
        this.#sha = String(sha);
        this.#clockOffset = Number(seconds) * 1000 + Number(micros) / 1000 - performance.now();
      },
    );
    // After a refused first attempt nothing has been sent, so the operations that wait need not see out their time.
    this.check().catch(() => this.#rejectUpTo(Infinity));
  }

  /** Waits for the first attempt to connect, and rejects if the Redis user lacks a permission. */
  async check(): Promise<void> {
    await this.#connection.tried;
    if (this.#connection.isForbidden) throw this.#unavailable();
  }

  run<Reply>({ verb, key, field = "", from = "", to = "", ttlMs = 0, value }: Operation): Promise<Reply> {
    if (this.#closed) return Promise.reject(new Error("The store is closed."));
    if (this.#connection.isDown || this.#connection.isForbidden) return Promise.reject(this.#unavailable());
    const batch = this.#filling ?? this.#start();
    let place = batch.keys.get(key);
    if (place === undefined) {
      place = batch.keys.size + 2;
      batch.keys.set(key, place);
    }
    batch.plan.push(verb, place, field, from, to, ttlMs);
    if (value !== undefined) batch.values.push(value);
    batch.bytes += value?.length ?? 0;
    const reply = new Promise<Reply>((resolve, reject) => batch.callers.push(new Caller(resolve, reject)));
    if (batch.callers.length >= MAX_OPERATIONS || batch.bytes >= MAX_BYTES) this.#finishBatch();
    return reply;
  }

  /** Refuses new operations, and resolves once every operation has been answered or has timed out. */
  close(): Promise<void> {
    this.#closed ??= new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      if (this.#unanswered.length === 0) resolve();
    }).then(() => {
      clearTimeout(this.#timer);
      this.#connection.close();
    });
    return this.#closed;
  }

  #start(): Batch {
    const [number, startedAt] = [++this.#count, performance.now()];
    const batch: Batch = { number, startedAt, keys: new Map(), plan: [], values: [], bytes: 0, callers: [] };
    this.#unanswered.push(batch);
    this.#filling = batch;
    setImmediate(() => this.#finishBatch());
    this.#armTimer();
    return batch;
  }

  #finishBatch(): void {
    const batch = this.#filling;
    this.#filling = undefined;
    if (batch && this.#connection.client) void this.#send(this.#connection.client, batch);
  }

  async #send(client: Redis, batch: Batch): Promise<void> {
    const { timeoutMs } = this.settings;
    const sentAt = performance.now();
    const header = [
      batch.number,
      (this.#unanswered[0] ?? batch).number,
      Math.floor(batch.startedAt + timeoutMs + this.#clockOffset),
      Math.ceil(timeoutMs + RECEIPT_MARGIN_MS),
    ];
    const keys = [this.#receipts, ...batch.keys.keys()];
    const args = [this.#sha, keys.length, ...keys, ...header, JSON.stringify(batch.plan), ...batch.values];
    try {
      const [now, replies] = (await client.callBuffer("evalsha", args)) as [number, unknown[]];
      if (client !== this.#connection.client || batch !== this.#unanswered[0]) return;
      // Redis read its clock between `sentAt` and now. Clamping the offset to that range follows any drift.
      this.#clockOffset = Math.min(Math.max(this.#clockOffset, now - performance.now()), now + 1 - sentAt);
      this.#connection.worked();
      this.#shift();
      batch.callers.forEach(({ resolve, reject }, i) => {
        const reply = replies[i];
        if (!Array.isArray(reply) || reply[0] !== FAILED) resolve(reply as never);
        else reject(new Error(`Redis refused: ${this.#connection.describe(String(reply[1]))}.`));
      });
    } catch (error) {
      this.#connection.drop(client, error);
    }
  }

  /** One timer, for the oldest batch, is enough, since deadlines come in order. */
  #armTimer(): void {
    const oldest = this.#unanswered[0];
    if (this.#timer || !oldest) return;
    const leftMs = oldest.startedAt + this.settings.timeoutMs - performance.now();
    // If this process stalled, the answers are waiting in the socket. `setImmediate` lets them be read before any batch
    // expires.
    this.#timer = setTimeout(() => setImmediate(() => this.#expire()), Math.max(1, Math.ceil(leftMs)));
  }

  #expire(): void {
    this.#timer = undefined;
    this.#rejectUpTo(performance.now() - this.settings.timeoutMs);
    this.#armTimer();
  }

  /** Fails the batches that were started at or before `cutoff`. */
  #rejectUpTo(cutoff: number): void {
    for (let batch = this.#unanswered[0]; batch && batch.startedAt <= cutoff; batch = this.#unanswered[0]) {
      if (batch === this.#filling) this.#filling = undefined;
      else if (this.#connection.client)
        this.#connection.drop(this.#connection.client, "it did not answer", batch.startedAt);
      this.#shift();
      const error = this.#unavailable();
      for (const { reject } of batch.callers) reject(error);
    }
  }

  #shift(): void {
    this.#unanswered.shift();
    if (this.#unanswered.length === 0) this.#onIdle?.();
  }

  #unavailable(): Error {
    const { locator, timeoutMs } = this.settings;
    const { cause, isForbidden } = this.#connection;
    const state = isForbidden ? "cannot be used" : `is unavailable (timeoutMs = ${timeoutMs})`;
    return new Error(`${locator.label} ${state}: ${cause}.`);
  }
}
