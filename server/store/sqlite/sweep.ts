import type { Database } from "better-sqlite3";
import type { GroupCommit } from "./group-commit.js";

const INTERVAL_MS = 10_000;
/** Sized so that one step blocks the event loop for only a few milliseconds. */
const STEP_RECORDS = 500;
const STEP_BYTES = 4 * 1024 * 1024;

/** Deletes expired records, now and from time to time, until the function that it returns is called. */
export function startSweeping(db: Database, commits: GroupCommit): () => void {
  const expired = db.prepare<[number], { id: number; bytes: number }>(
    `SELECT rowid AS id, length(value) AS bytes FROM records WHERE expires_at <= ? LIMIT ${STEP_RECORDS}`,
  );
  const remove = db.prepare("DELETE FROM records WHERE rowid = ?");

  /** Deletes some expired records, and returns whether there may be more. */
  const step = (now: number): boolean => {
    const records = expired.all(now);
    let freed = 0;
    for (const { id, bytes } of records) {
      remove.run(id);
      freed += bytes;
      if (freed >= STEP_BYTES) return true;
    }
    return records.length === STEP_RECORDS;
  };

  let sweeping = false;
  const sweep = async (): Promise<void> => {
    if (sweeping) return;
    sweeping = true;
    // Reads ignore what has expired, so a step that fails can wait for the next round.
    while (sweeping) sweeping = await commits.write(step).catch(() => false);
  };
  void sweep();
  const timer = setInterval(sweep, INTERVAL_MS).unref();
  return () => clearInterval(timer);
}
