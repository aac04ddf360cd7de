import { join } from "node:path";
import { osTools } from "toolferry/os";
import { sqliteStore } from "toolferry/sqlite";
import { expect, test } from "vitest";
import { startPair } from "../support/pair.js";
import { scratchFolder } from "./packed.js";

test("a ripgrepPath that is relative is refused, and one that is no program is named", async () => {
  const root = scratchFolder();
  expect(() => osTools({ root, ripgrepPath: "bin/rg" })).toThrow("ripgrepPath must be an absolute path");
  const { call } = await startPair({ tools: osTools({ root, ripgrepPath: root }) });
  expect((await call("glob", { pattern: "*" })).error.message).toContain(`${root}, is not an executable file`);
});

test("a whole module in place of a driver's class is refused", async () => {
  const options = { path: join(scratchFolder(), "calls.db"), driver: await import("better-sqlite3") };
  expect(() => sqliteStore(options)).toThrow("driver must be a class, the default export of better-sqlite3.");
});
