import { lstatSync } from "node:fs";
import { boundedCache } from "../../../base/bounded-cache.js";

const MAX_FILES = 10_000;

/** The files that a conversation's commands have written from nothing, such as logs. To replace one loses no work. */
export interface OwnOutputs {
  /** Whether this file is such an output, and has not been changed since. */
  has(real: string): boolean;
  /** Call before a command that writes these files. Call the result once the command has ended. */
  expect(reals: string[]): () => void;
}

function versionOf(real: string): string | undefined {
  try {
    const stats = lstatSync(real, { bigint: true, throwIfNoEntry: false });
    return stats && `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}`;
  } catch {
    return "unknown";
  }
}

/** Gives each conversation's outputs. */
export function outputRecord(): (conversationId: string) => OwnOutputs {
  const versions = boundedCache<string, string>({ maxEntries: MAX_FILES });
  return (conversationId) => {
    const keyOf = (real: string): string => JSON.stringify([conversationId, real]);
    const has = (real: string): boolean => versions.get(keyOf(real)) === (versionOf(real) ?? "none");
    return {
      has,
      expect(reals) {
        const own = reals.filter((real) => versionOf(real) === undefined || has(real));
        return () => {
          for (const real of own) {
            const version = versionOf(real);
            if (version !== undefined && version !== "unknown") versions.set(keyOf(real), version);
          }
        };
      },
    };
  };
}
