import type { Value } from "../../protocol/value.js";

/** The tables that are only ever read by key. */
export type PlainTable = "calls" | "replies" | "conversations" | "grants" | "counters" | "sessions" | "tools";

/** The tables that are also listed. One scope of them holds few records at a time. */
export type ListedTable = "open" | "presence" | "nodes" | "revocations";

/** The kinds of record. They are kept apart so that a flood of one cannot push out another. */
export type Table = PlainTable | ListedTable;

/** Where a record lives. `scope` is usually a conversation id. Both it and `key` may be any text. */
export interface RecordKey<T extends Table = Table> {
  table: T;
  scope: string;
  key: string;
}

/** A record, with whoever holds it if it was written by `swap`. */
export interface Entry {
  scope: string;
  key: string;
  value: Value;
  holder: string | undefined;
}

/** A write that depends on who holds the record. */
export interface Swap {
  /** The holder that it must have, or `undefined` for no record at all. */
  from: string | undefined;
  /** The holder that it gets. One that holds it already may always write, so a swap is safe to repeat. */
  to: string;
  value: Value;
  ttlMs?: number | undefined;
}

/** Carries messages between the servers that share a store. */
export interface Bus {
  /**
   * Queues a message. Those from one node to another arrive once and in order, also across a dropped connection.
   * False means that the queue is full and the message was not taken.
   */
  send(node: string, message: Value): boolean;
  /** Starts taking the messages for `node`, those that were sent before this call too. Called once. */
  listen(node: string, receive: (message: Value) => void): void;
}

/** Holds what must outlive a process or span several. Make one with `memoryStore`, `sqliteStore` or `redisStore`. */
export interface Store {
  // Operations take effect in the order in which they were called, each in one step. A write resolves once it is safe.
  // Every method rejects promptly when the store cannot be reached.

  /** Whether records outlive the process. */
  readonly durable: boolean;
  /** How long a durable store keeps a record that is written without a time of its own. */
  readonly ttlMs?: number | undefined;
  /** @internal Only a store that several servers can share has one. */
  readonly bus?: Bus | undefined;
  /** @internal */
  get(key: RecordKey): Promise<Value | undefined>;
  /** @internal Without `ttlMs` a record lives for the store's own time, 24 hours by default. */
  set(key: RecordKey, value: Value, ttlMs?: number): Promise<void>;
  /** @internal Resolves with `true` if it wrote, and otherwise with the record that is there, if any. */
  swap(key: RecordKey, swap: Swap): Promise<true | Entry | undefined>;
  /** @internal Adds to a number, which starts at 0, renews its time to live, and gives the sum. `get` reads it. */
  increment(key: RecordKey<PlainTable>, by: number, ttlMs?: number): Promise<number>;
  /** @internal With `holder`, only if that is who holds it. */
  delete(key: RecordKey, holder?: string): Promise<void>;
  /** @internal The records of one scope, which is quick, or of the whole table, which need not be. In no order. */
  list(table: ListedTable, scope?: string): Promise<Entry[]>;
  /** Finishes the writes and messages that are under way, if it can, and leaves no timer or socket. */
  close(): Promise<void>;
}

/** For what must not lapse while a conversation may still go on, such as its taint. */
export const LONG_TTL_MS = 30 * 24 * 3_600_000;
