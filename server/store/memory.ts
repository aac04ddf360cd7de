import { copyValue, sizeOf, type Value } from "../../protocol/values.js";
import { BoundedMap } from "../bounded-map.js";
import type { RecordKey, Store, Table } from "./store.js";

const BOUNDS = { maxEntries: 1_000_000, maxBytes: 256 * 1024 * 1024 };
/** What an entry costs besides its key and value. */
const ENTRY_BYTES = 300;

/** Keeps records in this process. Each table forgets its oldest beyond 256 MiB, and a restart forgets all. */
export function memoryStore(): Store {
  const ttl = 24 * 3_600_000;
  const tables = new Map<Table, BoundedMap<string, Value>>();
  const locate = ({ table, scope, key }: RecordKey): [BoundedMap<string, Value>, string] => {
    const records = tables.get(table) ?? new BoundedMap(BOUNDS);
    tables.set(table, records);
    return [records, `${scope.length}:${scope}${key}`];
  };
  const write = (at: RecordKey, value: Value, ttlMs = ttl): void => {
    const [records, key] = locate(at);
    records.set(key, copyValue(value), key.length + sizeOf(value) + ENTRY_BYTES, ttlMs);
  };
  const read = (at: RecordKey): Value | undefined => {
    const [records, key] = locate(at);
    const value = records.get(key);
    return value === undefined ? undefined : copyValue(value);
  };
  return {
    get: async (at) => read(at),
    set: async (at, value, ttlMs) => write(at, value, ttlMs),
    async increment(at, by, ttlMs) {
      const sum = Number(read(at) ?? 0) + by;
      write(at, sum, ttlMs);
      return sum;
    },
    async delete(at) {
      const [records, key] = locate(at);
      records.delete(key);
    },
    close: async () => tables.clear(),
  };
}
