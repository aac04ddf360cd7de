import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { osTools } from "toolferry/os";
import { onTestFinished } from "vitest";
import { startPair } from "../support/pair.js";

export function folderWith(files: Record<string, string> = {}): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-rules-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

/** The OS tools in a fresh folder, where `npm`, `git` and `sudo` only print their arguments. The person refuses, until told otherwise. */
export async function startRules({ files, policy, sandbox, ...listen }: any = {}) {
  const root = folderWith(files);
  const bin = join(root, "bin");
  mkdirSync(bin);
  for (const name of ["npm", "npx", "git", "sudo"]) {
    writeFileSync(join(bin, name), `#!/bin/sh\necho ran ${name} "$@"\n`, { mode: 0o755 });
  }
  const person = { asked: [] as any[], answer: false as any };
  const approve = (request) => {
    person.asked.push(request);
    return person.answer;
  };
  const tools = osTools({ root, sandbox, env: { PATH: `${bin}:${process.env.PATH}` } });
  const pair = await startPair({ tools, server: { policy }, listen: { trust: "full", approve, ...listen } });
  /** What became of a call: `ran`, `asked`, or the category of its error. */
  async function fate(name: string, args: object): Promise<string> {
    const before = person.asked.length;
    const { ok, error } = await pair.call(name, args);
    if (person.asked.length > before) return "asked";
    return ok ? "ran" : (error.category ?? error.message);
  }
  /** The fate of each command, by its text. */
  async function fates(commands: string[]): Promise<Record<string, string>> {
    const found = {};
    for (const command of commands) found[command] = await fate("bash", { command });
    return found;
  }
  return { ...pair, root, tools, person, fate, fates };
}

export const all = (commands: string[], fate: string) => Object.fromEntries(commands.map((each) => [each, fate]));
