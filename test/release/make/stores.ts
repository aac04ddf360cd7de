// Has the release write a SQLite file and a Redis database: `npx tsx test/release/make/stores.ts`.
// The files stand for what users have on their disks. Write them again only to add a kind of record to the scene.
import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launchRedis } from "../../support/redis.js";
import { dumpRedis } from "../redis-dump.js";
import { FIXTURES } from "../released.js";

const write = (name: string, value: object) =>
  writeFileSync(join(FIXTURES, name), `${JSON.stringify(value, null, 2)}\n`);

/** Returns what the scene's clients knew when its process was killed. */
function playScene(store: object): object {
  const command = [...process.execArgv, join(import.meta.dirname, "scene.ts"), JSON.stringify(store)];
  const { signal, stdout, stderr } = spawnSync(process.execPath, command, { encoding: "utf8", timeout: 60_000 });
  if (signal !== "SIGKILL") throw new Error(`The scene did not reach its end.\n${stderr}`);
  return JSON.parse(stdout);
}

const path = join(FIXTURES, "sqlite.db");
for (const end of ["", "-wal"]) rmSync(path + end, { force: true });
write("sqlite-clients.json", playScene({ path }));

const redis = await launchRedis();
try {
  write("redis-clients.json", playScene({ url: redis.url }));
  write("redis-dump.json", await dumpRedis(redis.url));
} finally {
  await redis.close();
}
