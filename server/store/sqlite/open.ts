import { chmodSync, existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type Sqlite from "better-sqlite3";
import { describeThrown } from "../../../protocol/errors.js";
import { type DriverClass, loadDriver } from "../driver.js";
import { formatOf, migrate } from "./format.js";

const OWNER_ONLY = 0o600;
/** The size that the write-ahead log is truncated to after a large value has grown it. */
const MAX_IDLE_LOG_BYTES = 16 * 1024 * 1024;
const CACHE_KIB = 2048;

/** Opens the file with an exclusive lock, and migrates it. A file that is refused is left unchanged. */
export function openDatabase(path: string, driver?: DriverClass): Sqlite.Database {
  const Database = loadDriver<typeof Sqlite>("sqliteStore", "better-sqlite3", driver);
  let db: Sqlite.Database | undefined;
  try {
    const file = ensureFile(path);
    // Check the format read-only first. A writable connection would apply a crashed program's log to the file, even if
    // it only read.
    if (existsSync(`${file}-wal`) || existsSync(`${file}-journal`)) {
      db = new Database(file, { readonly: true, timeout: 0 });
      formatOf(db);
      db.close();
    }
    db = new Database(file, { fileMustExist: true, timeout: 0 });
    // The lock is the operating system's, so it is released however the process ends.
    db.pragma("locking_mode = EXCLUSIVE");
    const isNew = formatOf(db) === 0;
    for (const part of [file, `${file}-wal`]) if (existsSync(part)) chmodSync(part, OWNER_ONLY);
    // Otherwise a crash during the switch to WAL could leave a rollback journal, which the read-only check above would
    // refuse.
    if (isNew) db.pragma("journal_mode = MEMORY");
    db.pragma("journal_mode = WAL");
    db.pragma("synchronous = NORMAL");
    // A forgotten conversation's arguments and results would otherwise stay readable in the file's free pages.
    db.pragma("secure_delete = ON");
    // A commit that has split a page walks the whole cache, so the driver's default of 16 MB makes commits slow.
    db.pragma(`cache_size = -${CACHE_KIB}`);
    db.pragma(`journal_size_limit = ${MAX_IDLE_LOG_BYTES}`);
    migrate(db);
    // Only connections without the exclusive lock use the -shm file, such as the read-only check above.
    rmSync(`${file}-shm`, { force: true });
    return db;
  } catch (cause) {
    db?.close();
    throw new Error(`sqliteStore cannot use ${path}: ${reasonOf(cause)}.`, { cause });
  }
}

/** The real path of the file, which is made if it is missing. */
function ensureFile(path: string): string {
  // An existing file is never opened here: closing any descriptor of a file releases this process's lock on it.
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, "", { flag: "a", mode: OWNER_ONLY });
  }
  const file = realpathSync(path);
  const stats = statSync(file);
  if (!stats.isFile()) throw new Error("it is not a file");
  // SQLite treats a one-byte file as empty, and would overwrite it.
  if (stats.size === 1) throw new Error("it is not a SQLite database");
  return file;
}

function reasonOf(error: unknown): string {
  const code = String((error as { code?: unknown }).code);
  if (code.startsWith("SQLITE_BUSY")) return "another server or program has it open. Servers can share only redisStore";
  if (code === "SQLITE_NOTADB") return "it is not a SQLite database";
  if (code === "SQLITE_READONLY_ROLLBACK") return "it is another application's database";
  return describeThrown(error);
}
