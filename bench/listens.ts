import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, defineTool } from "toolferry/client";
import { createToolServer } from "toolferry/server";
import { sqliteStore } from "toolferry/sqlite";
import { printTable, ratios, type Samples, spread, target } from "./report.js";

const MAX_ROUNDS = 9;
const tools = [defineTool({ name: "echo", run: (args) => args })];

/** The milliseconds that one client takes for `count` listens, on a new SQLite file. Both ends are in this process. */
async function timeListens(count: number, atOnce: boolean): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
  const server = createToolServer({ store: sqliteStore({ path: join(folder, "store.db") }), resumeWindowMs: 60_000 });
  const client = await connect({ url: (await server.listen()).url });
  const ids = Array.from({ length: count }, (_, n) => `c${n}`);
  const start = performance.now();
  if (atOnce) await Promise.all(ids.map((id) => client.listen(id, { tools })));
  else for (const id of ids) await client.listen(id, { tools });
  const ms = performance.now() - start;
  await client.close();
  await server.close();
  rmSync(folder, { recursive: true });
  return ms;
}

export async function listens(rounds: number): Promise<void> {
  const rows = [];
  for (const [how, atOnce] of Object.entries({ "one after another": false, "all at once": true })) {
    await timeListens(1000, atOnce);
    const [few, many]: [Samples, Samples] = [[], []];
    for (let round = 0; round < Math.min(rounds, MAX_ROUNDS); round++) {
      few.push(await timeListens(100, atOnce));
      many.push(await timeListens(1000, atOnce));
    }
    rows.push([how, spread(few), spread(many)]);
    // Linear is 10, and the rest allows for noise.
    target(`1,000 listens against 100 on SQLite, ${how}`, ratios(many, few), "×", "≤", 12);
  }
  printTable("Listens from one client on SQLite, in ms", ["Sent", "100", "1,000"], rows);
}
