import { execFileSync } from "node:child_process";
import { median, printTable, spread, target } from "./report.js";

/** What each entry added to ws at version 0.1.0, in multiples of ws's own time, which holds on any machine. */
const RELEASED = { "toolferry/client": (204 - 69) / 69, "toolferry/server": (429 - 69) / 69 };

/** The CPU time that a new process spends importing `name`. */
function importMs(name: string): number {
  const script = `const before = process.cpuUsage();
    await import("${name}");
    const { user, system } = process.cpuUsage(before);
    console.log((user + system) / 1000);`;
  return Number(execFileSync(process.execPath, ["--input-type=module", "--eval", script]));
}

export async function imports(rounds: number): Promise<void> {
  const times = new Map(["ws", ...Object.keys(RELEASED), "toolferry/os"].map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) for (const [name, samples] of times) samples.push(importMs(name));
  const rows = [...times].map(([name, samples]) => [name, spread(samples)]);
  printTable("Importing in a new process, ms of CPU", ["Module", "Median (middle half)"], rows);
  const ms = (name: string): number => median(times.get(name) ?? []);
  for (const [name, released] of Object.entries(RELEASED))
    target(
      `What importing ${name} adds to ws`,
      ms(name) / ms("ws") - 1,
      "× ws",
      "≤",
      Number((released / 2).toFixed(2)),
    );
}
