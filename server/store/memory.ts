import { checkOptions, numberFrom } from "../../base/options.js";
import { copyValue, sizeOf } from "../../base/values.js";
import { ToolferryError } from "../../protocol/errors.js";
import type { Value } from "../../protocol/value.js";
import { type Entry, FORGOTTEN_TABLES, type RecordKey, type Store, type Table } from "./store.js";
import { TurnMemory } from "./turn-memory.js";

const DAY_MS = 24 * 3_600_000;
const MAX_BYTES_PER_TABLE = 256 * 1024 * 1024;
/** What a record costs besides its key and value. */
const RECORD_BYTES = 200;
/** A full table gives up the count of a turn that has made no call for this long. */
const IDLE_TURN_MS = 3_600_000;
/** A full table is searched for room at most this often, so that refusing stays quick. */
const SEARCH_MS = 10_000;

/** Without its grant a call is only asked about again, and a device, its tools or a past call are only no longer listed. */
const EXPENDABLE: readonly Table[] = ["grants", "devices", "history", "tools"];

/** What {@link memoryStore} takes. */
export interface MemoryStoreOptions {
  /** How long a record lives: 24 hours by default. */
  ttlMs?: number | undefined;
  /** How much of finished calls' results is kept for turns that are dispatched again: 64 MiB by default. */
  maxResultBytes?: number | undefined;
}

interface Held extends Entry {
  bytes: number;
  writtenAt: number;
  expiresAt: number;
}

/** One table's records. A record that restricts calls is never dropped to make room: the write is refused instead. */
class MemoryTable {
  readonly #scopes = new Map<string, Map<string, Held>>();
  #bytes = 0;
  #cursor = this.all();
  #searchedAt = -Infinity;

  constructor(private readonly name: Table) {}

  get(scope: string, key: string): Held | undefined {
    const held = this.#scopes.get(scope)?.get(key);
    return held && held.expiresAt > Date.now() ? held : undefined;
  }

  set(entry: Entry, ttlMs: number): void {
    const now = Date.now();
    const bytes = sizeOf(entry) + RECORD_BYTES;
    this.#sweepSome(now);
    const growth = (): number => bytes - (this.#scopes.get(entry.scope)?.get(entry.key)?.bytes ?? 0);
    if (this.#bytes + growth() > MAX_BYTES_PER_TABLE) this.#makeRoom(now);
    if (this.#bytes + growth() > MAX_BYTES_PER_TABLE) {
      const advice = "Call forget() on conversations that have ended, or use a durable store.";
      throw new ToolferryError("limit_reached", `The memory store's table "${this.name}" is full. ${advice}`);
    }
    this.#bytes += growth();
    const { scope, key, value, holder } = entry;
    // The fields are spelt out because V8 takes far more memory for a spread object that is then added to.
    const held = { scope, key, value, holder, bytes, writtenAt: now, expiresAt: now + ttlMs };
    this.#scopes.set(scope, (this.#scopes.get(scope) ?? new Map<string, Held>()).set(key, held));
  }

  delete(scope: string, key: string): void {
    const records = this.#scopes.get(scope);
    this.#bytes -= records?.get(key)?.bytes ?? 0;
    if (records?.delete(key) && records.size === 0) this.#scopes.delete(scope);
  }

  /** The records of one scope or of all, expired ones too. */
  *all(scope?: string): Generator<Held, undefined> {
    if (scope !== undefined) yield* this.#scopes.get(scope)?.values() ?? [];
    else for (const records of this.#scopes.values()) yield* records.values();
  }

  /** Looks at two records for each one written, so that expired records go without a timer or a pause. */
  #sweepSome(now: number): void {
    for (let i = 0; i < 2; i++) {
      const { value: held } = this.#cursor.next();
      if (!held) this.#cursor = this.all();
      else if (held.expiresAt <= now) this.delete(held.scope, held.key);
    }
  }

  #makeRoom(now: number): void {
    const restrictsNothing = EXPENDABLE.includes(this.name);
    if (now - this.#searchedAt < SEARCH_MS && !restrictsNothing) return;
    this.#searchedAt = now;
    for (const held of this.all()) {
      const spare = restrictsNothing
        ? this.#bytes > MAX_BYTES_PER_TABLE * 0.9
        : this.name === "counters" && now - held.writtenAt > IDLE_TURN_MS;
      if (spare || held.expiresAt <= now) this.delete(held.scope, held.key);
    }
  }
}

/** The default store: records in this process. A restart forgets them all. */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptions("memoryStore", options, { ttlMs: numberFrom(1), maxResultBytes: numberFrom(1) }, "");
  const { ttlMs: usualTtlMs = DAY_MS, maxResultBytes } = options;
  const turns = new TurnMemory(usualTtlMs, maxResultBytes);
  const tables = new Map<Table, MemoryTable>();
  const tableOf = (name: Table): MemoryTable => {
    const table = tables.get(name) ?? new MemoryTable(name);
    tables.set(name, table);
    return table;
  };
  const find = ({ table, scope, key }: RecordKey): Entry | undefined => tableOf(table).get(scope, key);
  const copy = ({ scope, key, value, holder }: Entry): Entry => ({ scope, key, value: copyValue(value), holder });
  const write = ({ table, scope, key }: RecordKey, value: Value, holder?: string, ttlMs = usualTtlMs): void =>
    tableOf(table).set(copy({ scope, key, value, holder }), ttlMs);

  return {
    durable: false,
    ttlMs: usualTtlMs,
    turns,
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
      if (holder === undefined || find(at)?.holder === holder) tableOf(at.table).delete(at.scope, at.key);
    },
    async list(table, scope) {
      return [...tableOf(table).all(scope)].filter(({ expiresAt }) => expiresAt > Date.now()).map(copy);
    },
    async forget(scope) {
      turns.forget(scope);
      for (const table of FORGOTTEN_TABLES.map(tableOf))
        for (const { key } of table.all(scope)) table.delete(scope, key);
    },
    async close() {
      turns.clear();
      tables.clear();
    },
  };
}
