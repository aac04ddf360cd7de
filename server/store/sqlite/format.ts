import type { Database } from "better-sqlite3";

/** "TFRY", which marks a SQLite file as toolferry's. */
const APPLICATION_ID = 0x54465259;

/** Step N takes a file from format N to N + 1. A step that has been released never changes: add another. */
const MIGRATIONS = [
  // The table keeps its rowids, because a WITHOUT ROWID table reads a large value whole to compare its key.
  `CREATE TABLE records (
     kind TEXT NOT NULL,
     scope TEXT NOT NULL,
     key TEXT NOT NULL,
     holder TEXT,
     expires_at INTEGER NOT NULL,
     value BLOB NOT NULL,
     UNIQUE (kind, scope, key)
   );
   CREATE INDEX records_by_expiry ON records (expires_at);`,
];

/**
 * The file's format version, or 0 for an empty file. Writes nothing, and throws for a foreign file or a newer format.
 */
export function formatOf(db: Database): number {
  const id = db.pragma("application_id", { simple: true });
  const format = db.pragma("user_version", { simple: true }) as number;
  if (id === 0 && format === 0 && db.pragma("schema_version", { simple: true }) === 0) return 0;
  if (id !== APPLICATION_ID || format < 1) throw new Error("it is another application's database");
  if (format > MIGRATIONS.length) {
    throw new Error(`it has format ${format}, and this toolferry reads up to ${MIGRATIONS.length}. Upgrade toolferry`);
  }
  return format;
}

/** Migrates a file to the current format, in one transaction. */
export function migrate(db: Database): void {
  db.transaction(() => {
    const steps = MIGRATIONS.slice(formatOf(db));
    if (steps.length === 0) return;
    for (const step of steps) db.exec(step);
    db.pragma(`application_id = ${APPLICATION_ID}`);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  }).exclusive();
}
