import { sleep } from "./contender.js";
import { startPair } from "./processes.js";
import { printTable } from "./report.js";

const CALLS = 100;
/** Long enough for every call to have started before the cut, and short enough to end during the shorter one. */
const HANDLER_MS = 1500;
const CUT_AT_MS = 1200;
/** A call with no answer this long after the network is back has hung. */
const PATIENCE_MS = 10_000;

export async function recovery(): Promise<void> {
  const rows = [];
  for (const cutMs of [500, 3000]) {
    const pairs = [];
    for (const name of ["toolferry", "bare", "birpc", "socket.io", "socket.io, retrying", "MCP"] as const) {
      pairs.push({ name, pair: await startPair(name, { connections: 1, recovery: true }) });
    }
    const tallies = pairs.map(async ({ name, pair }) => {
      const calls = pair.caller.call("slowCalls", CALLS, HANDLER_MS, CUT_AT_MS + cutMs + PATIENCE_MS);
      await sleep(CUT_AT_MS);
      await pair.cut(cutMs);
      const { delivered, failed, hung } = await calls;
      const { twice } = await pair.executor.call("runs");
      await pair.stop();
      return [`${cutMs / 1000} s`, name, delivered, failed, hung, twice];
    });
    rows.push(...(await Promise.all(tallies)));
  }
  printTable(
    "100 calls in flight when the socket is cut",
    ["Cut for", "Contender", "Delivered", "Failed", "Hung", "Ran twice"],
    rows,
  );
}
