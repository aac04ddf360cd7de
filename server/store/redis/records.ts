import { decodeValue, encodeValue, escapeText, unescapeText } from "../encoding.js";
import { type Entry, FORGOTTEN_TABLES, type ListedTable, type RecordKey, type Store } from "../store.js";
import type { Batches } from "./batches.js";

const LISTED: Record<ListedTable, true> = {
  open: true,
  presence: true,
  nodes: true,
  revocations: true,
  devices: true,
  joined: true,
  spooled: true,
  granted: true,
};
const NEWLINE = 0x0a;

/** A store's records, as keys and fields of Redis. docs/reference/stores.md defines the format. */
export function records(
  batches: Batches,
  root: string,
  lifetime: (ttlMs: number | undefined) => number,
): Omit<Store, "durable" | "bus" | "close"> {
  const scopeKey = (table: string, scope: string): string => `${root}{${escapeText(scope)}}:${table}`;
  const keyOf = ({ table, scope, key }: RecordKey): string =>
    table in LISTED ? scopeKey(table, scope) : `${scopeKey(table, scope)}:${escapeText(key)}`;
  const fieldOf = ({ table, key }: RecordKey): string => (table in LISTED ? marked(key) : "");

  async function listScope(table: ListedTable, scope: string): Promise<Entry[]> {
    const items = await batches.run<Buffer[]>({ verb: "list", key: scopeKey(table, scope) });
    const entries: Entry[] = [];
    for (let i = 0; i < items.length; i += 2) {
      entries.push(entryOf(scope, unescapeText(String(items[i]).slice(1)), items[i + 1] as Buffer));
    }
    return entries;
  }

  async function listTable(table: ListedTable): Promise<Entry[]> {
    // A scan may give a key twice.
    const scopes = new Map<string, Entry[]>();
    let cursor = "0";
    do {
      const scan = { verb: "scan", key: root, from: `${root}{*}:${table}`, value: cursor } as const;
      const [next, keys] = await batches.run<[Buffer, Buffer[]]>(scan);
      const found = keys.map((key) => unescapeText(String(key).slice(root.length + 1, -table.length - 2)));
      await Promise.all(found.map(async (scope) => scopes.set(scope, await listScope(table, scope))));
      cursor = String(next);
    } while (cursor !== "0");
    return [...scopes.values()].flat();
  }

  /** The conversations that wait for the next scan. One scan serves them all, and scans never overlap. */
  let toForget: { scopes: Set<string>; done: Promise<void> } | undefined;
  let scanning: Promise<unknown> = Promise.resolve();

  function forget(conversationId: string): Promise<void> {
    if (!toForget) {
      const scopes = new Set<string>();
      const done = scanning.then(() => {
        toForget = undefined;
        return deleteScopes([...scopes]);
      });
      scanning = done.catch(() => {});
      toForget = { scopes, done };
    }
    toForget.scopes.add(conversationId);
    return toForget.done;
  }

  async function deleteScopes(scopes: string[]): Promise<void> {
    const starts = scopes.flatMap((scope) => FORGOTTEN_TABLES.map((table) => `${scopeKey(table, scope)}:`)).join("\n");
    let cursor = "0";
    do {
      cursor = String(await batches.run({ verb: "forget", key: root, from: `${root}{*`, to: starts, value: cursor }));
    } while (cursor !== "0");
  }

  return {
    forget,
    async get(at) {
      const record = await batches.run<Buffer | null>({ verb: "get", key: keyOf(at), field: fieldOf(at) });
      return record ? entryOf(at.scope, at.key, record).value : undefined;
    },
    async set(at, value, ttlMs) {
      const bytes = encodeValue(value);
      await batches.run({ verb: "set", key: keyOf(at), field: fieldOf(at), ttlMs: lifetime(ttlMs), value: bytes });
    },
    async swap(at, { from, to, value, ttlMs }) {
      const reply = await batches.run<Buffer | 1 | null>({
        verb: "swap",
        key: keyOf(at),
        field: fieldOf(at),
        from: marked(from),
        to: marked(to),
        ttlMs: lifetime(ttlMs),
        value: encodeValue(value),
      });
      if (reply === 1) return true;
      return reply ? entryOf(at.scope, at.key, reply) : undefined;
    },
    async increment(at, by, ttlMs) {
      const value = encodeValue(by);
      const sum = await batches.run<Buffer>({ verb: "increment", key: keyOf(at), ttlMs: lifetime(ttlMs), value });
      return decodeValue(sum) as number;
    },
    async delete(at, holder) {
      await batches.run({ verb: "delete", key: keyOf(at), field: fieldOf(at), from: marked(holder) });
    },
    list: (table, scope) => (scope === undefined ? listTable(table) : listScope(table, scope)),
  };
}

/** Prefixes "=", so that the script can tell an empty string from `undefined`. */
function marked(text: string | undefined): string {
  return text === undefined ? "" : `=${escapeText(text)}`;
}

function entryOf(scope: string, key: string, record: Buffer): Entry {
  const end = record.indexOf(NEWLINE);
  const header = record.toString("utf8", 0, end);
  const mark = header.indexOf("=");
  const holder = mark < 0 ? undefined : unescapeText(header.slice(mark + 1));
  return { scope, key, value: decodeValue(record.subarray(end + 1)), holder };
}
