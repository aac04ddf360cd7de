import { checkKeys } from "../../../base/options.js";
import { decodeValue, encodeValue, escapeText, lifetimes, unescapeText } from "../encoding.js";
import { type Entry, FORGOTTEN_TABLES, type RecordKey, type Store } from "../store.js";
import { GroupCommit } from "./group-commit.js";
import { openDatabase } from "./open.js";
import { startSweeping } from "./sweep.js";

/** The options of `sqliteStore`. */
export interface SqliteStoreOptions {
  /** The database file, on a local disk. It and its folders are made if they are missing. */
  path: string;
  /** How long a record lives: 24 hours by default. */
  ttlMs?: number | undefined;
  /** The default export of `better-sqlite3`, for a bundle. By default the store loads that package itself. */
  driver?: (new (...args: never[]) => object) | undefined;
}

interface Row {
  scope: string;
  key: string;
  holder: string | null;
  value: Buffer;
}

/** Records deleted in one commit, so that forgetting a long conversation does not block the event loop. */
const FORGET_STEP = 200;
const AT = "kind = ? AND scope = ? AND key = ?";
const SELECT = "SELECT scope, key, holder, value FROM records WHERE expires_at > ? AND";
const UPSERT = `INSERT INTO records (kind, scope, key, holder, expires_at, value) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at, value = excluded.value`;

/**
 * A store in one SQLite file, for one server whose calls must survive a restart. Needs the package `better-sqlite3`.
 * @throws If the file is another application's, has a newer format or is in use. It is then left as it was.
 * @example
 * createToolServer({ store: sqliteStore({ path: "data/toolferry.db" }), resumeWindowMs: 60_000 });
 */
export function sqliteStore(options: SqliteStoreOptions): Store {
  checkKeys("sqliteStore", options, ["path", "ttlMs", "driver"]);
  const { path } = options;
  // The driver trims the path, so with a trailing space it would open a different file.
  if (typeof path !== "string" || path === "" || path === ":memory:" || path !== path.trimEnd()) {
    throw new TypeError(`path must name a file, with no space at its end, not ${JSON.stringify(path)}.`);
  }
  const lifetime = lifetimes(options.ttlMs);
  const db = openDatabase(path, options.driver);
  const select = db.prepare<unknown[], Row>(`${SELECT} ${AT}`);
  const selectValue = db.prepare<unknown[], Buffer>(`SELECT value FROM records WHERE expires_at > ? AND ${AT}`).pluck();
  const selectScope = db.prepare<unknown[], Row>(`${SELECT} kind = ? AND scope = ?`);
  const selectTable = db.prepare<unknown[], Row>(`${SELECT} kind = ?`);
  const put = db.prepare(UPSERT);
  const claim = db.prepare(`${UPSERT} WHERE expires_at <= ? OR holder = excluded.holder`);
  const takeOver = db.prepare(
    `UPDATE records SET holder = ?, expires_at = ?, value = ? WHERE ${AT} AND expires_at > ? AND holder IN (?, ?)`,
  );
  const remove = db.prepare(`DELETE FROM records WHERE ${AT}`);
  const removeHeld = db.prepare(`DELETE FROM records WHERE ${AT} AND holder = ?`);
  const removeSome = db.prepare(
    `DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE kind = ? AND scope = ? LIMIT ${FORGET_STEP})`,
  );
  const commits = new GroupCommit(db);
  const stopSweeping = startSweeping(db, commits);

  // Values are decoded outside the transaction, so that a damaged value fails only its own operation.
  return {
    durable: true,
    ttlMs: lifetime(undefined),
    async get(at) {
      const { table, scope, key } = escaped(at);
      const bytes = await commits.read((now) => selectValue.get(now, table, scope, key));
      return bytes && decodeValue(bytes);
    },
    async set(at, value, ttlMs) {
      const { table, scope, key } = escaped(at);
      const bytes = encodeValue(value);
      const life = lifetime(ttlMs);
      await commits.write((now) => put.run(table, scope, key, null, now + life, bytes));
    },
    async swap(at, swap) {
      const { table, scope, key } = escaped(at);
      const from = swap.from === undefined ? undefined : escapeText(swap.from);
      const to = escapeText(swap.to);
      const bytes = encodeValue(swap.value);
      const life = lifetime(swap.ttlMs);
      const result = await commits.write((now) => {
        const { changes } =
          from === undefined
            ? claim.run(table, scope, key, to, now + life, bytes, now)
            : takeOver.run(to, now + life, bytes, table, scope, key, now, from, to);
        return changes > 0 || select.get(now, table, scope, key);
      });
      return result === true ? true : result && entryOf(result);
    },
    async increment(at, by, ttlMs) {
      const { table, scope, key } = escaped(at);
      const life = lifetime(ttlMs);
      const sum = await commits.write((now) => {
        const next = numberIn(select.get(now, table, scope, key)) + by;
        if (Number.isFinite(next)) put.run(table, scope, key, null, now + life, encodeValue(next));
        return next;
      });
      if (!Number.isFinite(sum)) throw new RangeError("The sum is not a finite number.");
      return sum;
    },
    async delete(at, holder) {
      const { table, scope, key } = escaped(at);
      const held = holder === undefined ? undefined : escapeText(holder);
      await commits.write(() =>
        held === undefined ? remove.run(table, scope, key) : removeHeld.run(table, scope, key, held),
      );
    },
    async list(table, scope) {
      const only = scope === undefined ? undefined : escapeText(scope);
      const rows = await commits.read((now) =>
        only === undefined ? selectTable.all(now, table) : selectScope.all(now, table, only),
      );
      return rows.map(entryOf);
    },
    async forget(conversationId) {
      const scope = escapeText(conversationId);
      for (const table of FORGOTTEN_TABLES) {
        while ((await commits.write(() => removeSome.run(table, scope))).changes === FORGET_STEP);
      }
    },
    async close() {
      stopSweeping();
      commits.flush();
      db.close();
    },
  };
}

function escaped({ table, scope, key }: RecordKey): RecordKey {
  return { table, scope: escapeText(scope), key: escapeText(key) };
}

function entryOf({ scope, key, holder, value }: Row): Entry {
  return {
    scope: unescapeText(scope),
    key: unescapeText(key),
    value: decodeValue(value),
    holder: holder === null ? undefined : unescapeText(holder),
  };
}

/** A counter's value: 0 if there is no record, and NaN if the record is not a number. */
function numberIn(row: Row | undefined): number {
  try {
    const value = row ? decodeValue(row.value) : 0;
    return typeof value === "number" ? value : Number.NaN;
  } catch {
    return Number.NaN;
  }
}
