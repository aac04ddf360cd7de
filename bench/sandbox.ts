import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "toolferry/client";
import { osTools, sandboxProblem } from "toolferry/os";
import { createToolServer } from "toolferry/server";
import { printTable, type Samples, spread, target, whole } from "./report.js";

const COMMANDS_PER_ROUND = 4;

/** What the sandbox adds to a command, in `auto`, in a git repository under a made-up home with four credential stores. */
export async function sandbox(rounds: number): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "toolferry-bench-"));
  const root = join(home, "project");
  const { HOME } = process.env;
  process.env.HOME = home;
  try {
    for (const folder of ["project", ".ssh", ".aws", ".gnupg"]) mkdirSync(join(home, folder));
    writeFileSync(join(home, ".npmrc"), "");
    execFileSync("git", ["init", "--quiet", root]);
    const problem = await sandboxProblem({ root });
    if (problem) console.log(`\nThe sandbox is not measured: ${problem}.`);
    else await compare(root, rounds);
  } finally {
    process.env.HOME = HOME;
    rmSync(home, { recursive: true });
  }
}

async function compare(root: string, rounds: number): Promise<void> {
  const server = createToolServer();
  const client = await connect({ url: (await server.listen()).url });
  await client.listen("plain", { tools: osTools({ root }), trust: "auto" });
  await client.listen("confined", { tools: osTools({ root, sandbox: true }), trust: "auto" });
  const msEach = async (conversation: string, commands: number): Promise<number> => {
    const start = performance.now();
    for (let count = 0; count < commands; count++) {
      const call = { id: `call_${count}`, name: "bash", args: { command: "true" } };
      const outcome = await server.conversation(conversation).dispatch(call);
      if (!outcome.ok) throw new Error(outcome.error.message);
    }
    return (performance.now() - start) / commands;
  };
  const first = [await msEach("plain", 1), await msEach("confined", 1)];
  const plain: Samples = [];
  const confined: Samples = [];
  for (let round = 0; round < rounds; round++) {
    plain.push(await msEach("plain", COMMANDS_PER_ROUND));
    confined.push(await msEach("confined", COMMANDS_PER_ROUND));
  }
  await client.close();
  await server.close();
  printTable(
    "A command that does nothing, in ms",
    ["", "Without a sandbox", "With one"],
    [
      ["The first, with the probe", ...first.map(whole)],
      ["Each later one", spread(plain), spread(confined)],
    ],
  );
  const added = confined.map((ms, round) => ms - (plain[round] ?? Number.NaN));
  target("What the sandbox adds to a command", added, " ms", "≤", 50);
}
