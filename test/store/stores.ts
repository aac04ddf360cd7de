import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { redisStore } from "toolferry/redis";
import { sqliteStore } from "toolferry/sqlite";
import { onTestFinished } from "vitest";

export const at = (key: string, table = "calls", scope = "c1") => ({ table, scope, key });

/** A path in a folder that is removed when the test ends. */
export function freshPath(): string {
  const dir = mkdtempSync(join(tmpdir(), "toolferry-store-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return join(dir, "store.db");
}

function closedAfterTest(store) {
  onTestFinished(() => store.close());
  return store;
}

export const openSqlite = (path = freshPath(), options = {}) => closedAfterTest(sqliteStore({ path, ...options }));

/** Patient unless told otherwise, so that a busy machine fails no test. */
export const openRedis = (url: string, options = {}) =>
  closedAfterTest(redisStore({ url, timeoutMs: 20_000, ...options }));
