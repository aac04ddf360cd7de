import { checkKeys, checkRange } from "../../base/options.js";
import { copyValue, sizeOf } from "../../base/values.js";
import type { Value } from "../../protocol/value.js";
import { BoundedMap } from "./bounded-map.js";
import type { Entry, RecordKey, Store, Table } from "./store.js";

const BOUNDS = { maxEntries: 1_000_000, maxBytes: 256 * 1024 * 1024 };
/** What an entry costs besides its key and value. */
const ENTRY_BYTES = 300;

/** What {@link memoryStore} takes. */
export interface MemoryStoreOptions {
  /** How long a record lives: 24 hours by default. */
  ttlMs?: number | undefined;
}

/**
 * The default store: records in this process. Each table drops its oldest records beyond 256 MiB, and a restart drops
 * all.
 */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkKeys("memoryStore", options, ["ttlMs"]);
  checkRange("ttlMs", options.ttlMs, 1);
  const tables = new Map<Table, BoundedMap<string, Entry>>();
  const tableOf = (table: Table): BoundedMap<string, Entry> => {
    const records = tables.get(table) ?? new BoundedMap(BOUNDS);
    tables.set(table, records);
    return records;
  };
  const idOf = ({ scope, key }: RecordKey): string => `${scope.length}:${scope}${key}`;
  const find = (at: RecordKey): Entry | undefined => tableOf(at.table).get(idOf(at));
  const copy = (entry: Entry): Entry => ({ ...entry, value: copyValue(entry.value) });
  const write = (at: RecordKey, value: Value, holder?: string, ttlMs = options.ttlMs ?? 24 * 3_600_000): void => {
    const entry = copy({ scope: at.scope, key: at.key, value, holder });
    tableOf(at.table).set(idOf(at), entry, sizeOf(entry) + ENTRY_BYTES, ttlMs);
  };
  return {
    durable: false,
    async get(at) {
      const entry = find(at);
      return entry && copyValue(entry.value);
    },
    set: async (at, value, ttlMs) => write(at, value, undefined, ttlMs),
    async swap(at, { from, to, value, ttlMs }) {
      const entry = find(at);
      const free = entry
        ? entry.holder !== undefined && (entry.holder === from || entry.holder === to)
        : from === undefined;
      if (!free) return entry && copy(entry);
      write(at, value, to, ttlMs);
      return true;
    },
    async increment(at, by, ttlMs) {
      const sum = Number(find(at)?.value ?? 0) + by;
      write(at, sum, undefined, ttlMs);
      return sum;
    },
    async delete(at, holder) {
      if (holder === undefined || find(at)?.holder === holder) tableOf(at.table).delete(idOf(at));
    },
    async list(table, scope) {
      const entries = [...tableOf(table).entries()].map(([, entry]) => entry);
      return entries.filter((entry) => scope === undefined || entry.scope === scope).map(copy);
    },
    close: async () => tables.clear(),
  };
}
