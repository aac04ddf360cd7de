import type { Value } from "../../protocol/value.js";
import type { TurnMemory } from "./turn-memory.js";

/** The tables that are only ever read by key. */
export type PlainTable =
  "calls" | "replies" | "conversations" | "grants" | "counters" | "sessions" | "tools" | "pieces" | "history";

/** The tables that can also be listed. Each `scope` in them holds few records at a time. */
export type ListedTable = "devices" | "open" | "presence" | "nodes" | "revocations" | "joined" | "spooled" | "granted";

/** The kinds of record. They are kept apart so that a flood of one kind cannot evict another. */
export type Table = PlainTable | ListedTable;

/**
 * Where a record lives. `scope` is the stored name for the key's partition, usually a conversation id. Both it and
 * `key` may be any text.
 */
export interface RecordKey<T extends Table = Table> {
  table: T;
  scope: string;
  key: string;
}

/** A record. `holder` is set if the record was written by `swap`. */
export interface Entry {
  scope: string;
  key: string;
  value: Value;
  holder: string | undefined;
}

/** A compare-and-swap on the record's holder. */
interface Swap {
  /** The holder that the record must have, or `undefined` if there must be no record. */
  from: string | undefined;
  /** The record's new holder. If `to` already holds the record the write also succeeds, so a swap is safe to repeat. */
  to: string;
  value: Value;
  ttlMs?: number | undefined;
}

/** Carries messages between the servers that share a store. */
export interface Bus {
  /**
   * Queues a message. Messages from one node to another arrive once and in order, even across a dropped connection.
   * False means that the queue is full and the message was not taken.
   */
  send(node: string, message: Value): boolean;
  /** Resolves once the messages queued for `node` would outlive this process. Returns nothing if none is queued. */
  sent(node: string): Promise<void> | undefined;
  /** Starts receiving the messages for `node`, including any that were sent before this call. Called once. */
  listen(node: string, receive: (message: Value) => void): void;
}

/** Holds what must outlive a process or span several. Make one with `memoryStore`, `sqliteStore` or `redisStore`. */
export interface Store {
  // Operations are atomic, and take effect in the order in which they were called. A write resolves once it is
  // committed. Every method rejects promptly when the store cannot be reached.

  /** Whether records outlive the process. */
  readonly durable: boolean;
  /** How long the store keeps a record that is written without its own `ttlMs`. */
  readonly ttlMs?: number | undefined;
  /** @internal Only a store that several servers can share has a bus. */
  readonly bus?: Bus | undefined;
  /** @internal Only the memory store has this. It takes the place of the table `calls`. */
  readonly turns?: TurnMemory | undefined;
  /** @internal */
  get(key: RecordKey): Promise<Value | undefined>;
  /** @internal Without `ttlMs` the record lives for the store's `ttlMs`, 24 hours by default. */
  set(key: RecordKey, value: Value, ttlMs?: number): Promise<void>;
  /** @internal Resolves with `true` if it wrote, and otherwise with the record that is there, if any. */
  swap(key: RecordKey, swap: Swap): Promise<true | Entry | undefined>;
  /** @internal Adds to a number, which starts at 0, renews its time to live, and gives the sum. `get` reads it. */
  increment(key: RecordKey<PlainTable>, by: number, ttlMs?: number): Promise<number>;
  /** @internal With `holder`, deletes the record only if it has that holder. */
  delete(key: RecordKey, holder?: string): Promise<void>;
  /** @internal The records with one `scope` (quick) or of the whole table (may be slow), in no order. */
  list(table: ListedTable, scope?: string): Promise<Entry[]>;
  /** @internal Deletes a conversation's records in `FORGOTTEN_TABLES`. It need not be quick, or take effect in one step. */
  forget(conversationId: string): Promise<void>;
  /**
   * Rejects if the store is set up so that it cannot work, as when its Redis user lacks a command. A store that is only
   * away passes. `server.listen` rejects with this error, and `server.attach` logs it.
   */
  check?(): Promise<void>;
  /** Finishes the writes and messages that are under way, if it can, and leaves no timer or socket. */
  close(): Promise<void>;
}

/** The time to live for records that must not expire while a conversation may still go on, such as its taint. */
export const LONG_TTL_MS = 30 * 24 * 3_600_000;

/** The life of a record that restricts a conversation, which must outlast the conversation's other records. */
export const restrictionTtlMs = (store: Store): number => Math.max(LONG_TTL_MS, store.ttlMs ?? 0);

/** The tables in which a conversation has records under keys that nobody keeps a list of. */
export const FORGOTTEN_TABLES: readonly PlainTable[] = ["calls", "replies", "counters", "history", "grants"];
