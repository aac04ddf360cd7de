import { memoryStore } from "../../server/store/memory.js";
import { redisStore } from "../../server/store/redis/index.js";
import { sqliteStore } from "../../server/store/sqlite/index.js";
import type { Store } from "../../server/store/store.js";

/** A Windows drive has one letter, and a scheme has more. */
export const isUrl = (where: string): boolean => /^[a-z][a-z\d+.-]+:/i.test(where);

/** The store that `--store` or a config names, with words for it that hold no password. */
export function openStore(where: Store | string | undefined): { store: Store; label: string } {
  if (where === undefined) return { store: memoryStore(), label: "memory" };
  if (typeof where !== "string") return { store: where, label: "from the config" };
  if (!isUrl(where)) return { store: sqliteStore({ path: where }), label: `SQLite at ${where}` };
  if (!/^rediss?:/i.test(where))
    throw new Error("The store must be a SQLite file's path, or a redis:// or rediss:// URL.");
  return { store: redisStore({ url: where }), label: `Redis at ${new URL(where).host}` };
}
