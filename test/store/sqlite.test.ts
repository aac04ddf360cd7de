import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import Database from "better-sqlite3";
import { sqliteStore } from "toolferry/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { runScript } from "../support/run-example.js";
import { transpiled } from "../support/transpiled.js";
import { at, freshPath, openSqlite } from "./stores.js";

const SCRIPT = transpiled("test/store/sqlite-process.ts");
const IN_USE = "another server or program has it open";

/** Something about each file in the folder of `path`, by name. */
function beside(path: string, look: (file: string) => unknown = (file) => readFileSync(file, "base64")) {
  return Object.fromEntries(readdirSync(dirname(path)).map((name) => [name, look(join(dirname(path), name))]));
}

function withDatabase(path: string, use) {
  const db = new Database(path);
  const result = use(db);
  db.close();
  return result;
}

test("a write that has resolved survives kill -9, and the lock does not", async () => {
  const path = freshPath();
  const server = spawn(process.execPath, [SCRIPT, "hold", path]);
  onTestFinished(() => void server.kill("SIGKILL"));
  await once(server.stdout, "data");
  const before = beside(path);
  expect(() => sqliteStore({ path })).toThrow(IN_USE);
  expect(beside(path)).toEqual(before);

  server.kill("SIGKILL");
  await once(server, "exit");
  const store = openSqlite(path);
  expect(await store.get(at("k"))).toBe("written");
  await store.close();
  expect(Object.keys(beside(path))).toEqual(["store.db"]);
});

test("a second store in the same process is refused by any name, and the first keeps its lock", async () => {
  const [path, alias] = [freshPath(), freshPath()];
  await openSqlite(path).close();
  const first = openSqlite(path);
  symlinkSync(path, alias);
  expect(() => sqliteStore({ path })).toThrow(IN_USE);
  expect(() => sqliteStore({ path: alias })).toThrow(IN_USE);
  await expect(runScript(SCRIPT, ["open", path])).rejects.toThrow(IN_USE);
  void first.set(at("k"), 1);
  await first.close();
  expect(await openSqlite(alias).get(at("k"))).toBe(1);
});

test.skipIf(process.platform === "win32")("only the owner can read the file and its log", async () => {
  const made = join(freshPath(), "new folder", "store.db");
  const given = freshPath();
  writeFileSync(given, "");
  chmodSync(given, 0o666);
  for (const path of [made, given]) {
    await openSqlite(path).set(at("k"), 1);
    expect(beside(path, (file) => statSync(file).mode & 0o777)).toEqual({ "store.db": 0o600, "store.db-wal": 0o600 });
  }
});

const FOREIGN = "another application's database";
test.each([
  ["a text file", "not a SQLite database", (path) => writeFileSync(path, "notes\n".repeat(100))],
  ["a file of one byte", "not a SQLite database", (path) => writeFileSync(path, "x")],
  ["a foreign database", FOREIGN, (path) => withDatabase(path, (db) => db.exec("CREATE TABLE t (a)"))],
  [
    "a newer format",
    "it has format 2, and this toolferry reads up to 1",
    async (path) => {
      await openSqlite(path).close();
      withDatabase(path, (db) => db.pragma("user_version = 2"));
    },
  ],
])("%s is refused and left as it was", async (_, reason, make) => {
  const path = freshPath();
  await make(path);
  const look = (file) => [readFileSync(file, "base64"), statSync(file).mode, statSync(file).mtimeMs];
  const before = beside(path, look);
  expect(() => sqliteStore({ path })).toThrow(reason);
  expect(beside(path, look)).toEqual(before);
});

test("the log of a foreign program that crashed is left as it was", () => {
  const [live, path] = [freshPath(), freshPath()];
  withDatabase(live, (db) => {
    db.exec("PRAGMA journal_mode = WAL; CREATE TABLE t (a)");
    for (const end of ["", "-wal"]) copyFileSync(live + end, path + end);
  });
  const before = beside(path);
  expect(() => sqliteStore({ path })).toThrow(FOREIGN);
  expect(beside(path)).toMatchObject(before);
});

test("a path that names no file is refused", () => {
  for (const path of [undefined, "", ":memory:", `${freshPath()} `]) {
    expect(() => sqliteStore({ path })).toThrow("path must name a file");
  }
  expect(() => sqliteStore({ path: dirname(freshPath()) })).toThrow("it is not a file");
});

test.skipIf(process.platform === "win32")("a commit that finds no room rejects its writes, and no more", async () => {
  const path = freshPath();
  const limited = ["-c", 'ulimit -f 2048 && exec "$@"', "sh", process.execPath, SCRIPT];
  const { stdout } = await promisify(execFile)("sh", [...limited, "overflow", path]);
  expect(JSON.parse(stdout)).toEqual(Array(2).fill(["rejected", "rejected", "before"]));
  const store = openSqlite(path);
  const values = await Promise.all(["k", "big", "later"].map((key) => store.get(at(key))));
  expect(values).toEqual(["before", undefined, "after"]);
});

test("expired records are swept, a step in each turn of the event loop", async () => {
  const path = freshPath();
  const store = openSqlite(path);
  await store.set(at("kept"), 1);
  await Promise.all(Array.from({ length: 1800 }, (_, i) => store.set(at(`${i}`), i, 0)));
  await store.close();
  const count = () => withDatabase(path, (db) => db.prepare("SELECT count(*) FROM records").pluck().get());

  await openSqlite(path).close();
  expect(count()).toBe(1301);
  const running = openSqlite(path);
  for (let turn = 0; turn < 4; turn++) await new Promise(setImmediate);
  await running.close();
  expect(count()).toBe(1);
});
