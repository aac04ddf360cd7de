import { isRecord } from "../../protocol/value.js";
import { memoryStore } from "../../server/store/memory.js";
import { type RedisSentinelStoreOptions, type RedisStoreOptions, redisStore } from "../../server/store/redis/index.js";
import { sqliteStore } from "../../server/store/sqlite/index.js";
import type { Store } from "../../server/store/store.js";
import { expandHome } from "../arguments.js";

export type RedisOptions = RedisStoreOptions | RedisSentinelStoreOptions;

/** Tells the options of `redisStore` from a store. */
export const isRedisOptions = (store: unknown): store is RedisOptions =>
  isRecord(store) && ("url" in store || "sentinel" in store);

/** Tells a URL from a path. A scheme has two letters or more, unlike a Windows drive. */
export const isUrl = (where: string): boolean => /^[a-z][a-z\d+.-]+:/i.test(where);

/** Opens the store that `--store` or a config names. `label` describes the store without its password. */
export function openStore(where: Store | RedisOptions | string | undefined): { store: Store; label: string } {
  if (where === undefined) return { store: memoryStore(), label: "memory" };
  if (isRedisOptions(where)) {
    const store = redisStore(where);
    return {
      store,
      label: "url" in where && where.url ? `Redis at ${new URL(where.url).host}` : "Redis, through Sentinel",
    };
  }
  if (typeof where !== "string") return { store: where, label: "from the config" };
  if (!isUrl(where)) return { store: sqliteStore({ path: expandHome(where) }), label: `SQLite at ${where}` };
  if (!/^rediss?:/i.test(where))
    throw new Error("The store must be a SQLite file's path, or a redis:// or rediss:// URL.");
  return openStore({ url: where });
}
