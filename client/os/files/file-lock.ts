import { sep } from "node:path";

interface Holder {
  keys: string[];
  done: Promise<unknown>;
}

// Shared by the whole process, because two sets of tools can have roots that overlap.
const holders = new Set<Holder>();

/**
 * Runs `task` once every earlier task has ended that locks one of these real paths, or an ancestor or descendant of
 * one.
 */
export async function withFileLock<Result>(reals: readonly string[], task: () => Promise<Result>): Promise<Result> {
  // Case and Unicode form are folded, as some file systems do. On the others, two distinct files merely share a lock.
  const keys = reals.map((real) => (real.endsWith(sep) ? real : real + sep).normalize("NFC").toLowerCase());
  const overlaps = (other: string): boolean => keys.some((key) => key.startsWith(other) || other.startsWith(key));
  const earlier = [...holders].filter((holder) => holder.keys.some(overlaps));
  const holder = { keys, done: Promise.allSettled(earlier.map(({ done }) => done)).then(task) };
  holders.add(holder);
  try {
    return await holder.done;
  } finally {
    holders.delete(holder);
  }
}
