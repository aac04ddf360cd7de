import { sep } from "node:path";

interface Holder {
  keys: string[];
  done: Promise<unknown>;
}

// Shared by the whole process, because two sets of tools can have roots that overlap.
const holders = new Set<Holder>();

/** Runs `task` once every earlier task on those real paths, inside them or on a folder around them has ended. */
export async function withFileLock<Result>(reals: readonly string[], task: () => Promise<Result>): Promise<Result> {
  // Some file systems take these spellings for one name. Elsewhere two files merely share a queue.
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
