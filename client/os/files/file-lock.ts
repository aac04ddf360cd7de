// Shared by the whole process, because two sets of tools can have roots that overlap.
const queues = new Map<string, Promise<unknown>>();

/** Runs `task` once every earlier task on that real path has ended. */
export async function withFileLock<Result>(real: string, task: () => Promise<Result>): Promise<Result> {
  // Some file systems take these spellings for one name. Elsewhere two files merely share a queue.
  const key = real.normalize("NFC").toLowerCase();
  const turn = (queues.get(key) ?? Promise.resolve()).then(task, task);
  queues.set(key, turn);
  try {
    return await turn;
  } finally {
    if (queues.get(key) === turn) queues.delete(key);
  }
}
