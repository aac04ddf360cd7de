// A server's use of the file, for tests that need a process of its own: `sqlite-process.ts SCENARIO PATH`.
import { sqliteStore } from "toolferry/sqlite";

const [scenario, path] = process.argv.slice(2);
const store = sqliteStore({ path });
const at = (key: string) => ({ table: "calls", scope: "c1", key }) as const;

if (scenario === "hold") {
  await store.set(at("k"), "written");
  console.log("holding");
  process.stdin.resume();
} else if (scenario === "overflow") {
  await store.set(at("k"), "before");
  const results = [];
  // SQLite holds the first in its cache until the commit, and must write out the second in mid-transaction.
  for (const bytes of [4 << 20, 40 << 20]) {
    const group = [store.set(at("k"), "lost"), store.set(at("big"), new Uint8Array(bytes)), store.get(at("k"))];
    results.push((await Promise.allSettled(group)).map((result) => result.value ?? result.status));
  }
  await store.set(at("later"), "after");
  await store.close();
  console.log(JSON.stringify(results));
}
