import type { Value } from "../../protocol/values.js";

/** The kinds of record. They are kept apart so that a flood of one cannot push out another. */
export type Table = "calls" | "conversations" | "grants" | "counters";

/** Where a record lives. `scope` is usually a conversation id: what is read together shares one. */
export interface RecordKey {
  table: Table;
  scope: string;
  key: string;
}

/** What must outlive a process or span several. Every method rejects when the store cannot be reached. */
export interface Store {
  get(key: RecordKey): Promise<Value | undefined>;
  /** Resolves once the record is safe. Without `ttlMs` it lives for the store's own time. */
  set(key: RecordKey, value: Value, ttlMs?: number): Promise<void>;
  /** Adds to a number, which starts at 0, in one step, and gives the sum. */
  increment(key: RecordKey, by: number, ttlMs?: number): Promise<number>;
  delete(key: RecordKey): Promise<void>;
  close(): Promise<void>;
}

/** For what must not lapse while a conversation may still go on, such as its taint. */
export const LONG_TTL_MS = 30 * 24 * 3_600_000;
