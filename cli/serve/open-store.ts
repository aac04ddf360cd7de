import { homedir } from "node:os";
import { memoryStore } from "../../server/store/memory.js";
import { redisStore } from "../../server/store/redis/index.js";
import { sqliteStore } from "../../server/store/sqlite/index.js";
import type { Store } from "../../server/store/store.js";

/** Tells a URL from a path. A scheme has two letters or more, unlike a Windows drive. */
export const isUrl = (where: string): boolean => /^[a-z][a-z\d+.-]+:/i.test(where);

/** No shell expands a `~` in a config file, in quotes, or after `--store=`. */
export const expandHome = (path: string): string => path.replace(/^~(?=[\\/])/, () => homedir());

/** Opens the store that `--store` or a config names. `label` describes the store without its password. */
export function openStore(where: Store | string | undefined): { store: Store; label: string } {
  if (where === undefined) return { store: memoryStore(), label: "memory" };
  if (typeof where !== "string") return { store: where, label: "from the config" };
  if (!isUrl(where)) return { store: sqliteStore({ path: expandHome(where) }), label: `SQLite at ${where}` };
  if (!/^rediss?:/i.test(where))
    throw new Error("The store must be a SQLite file's path, or a redis:// or rediss:// URL.");
  return { store: redisStore({ url: where }), label: `Redis at ${new URL(where).host}` };
}
