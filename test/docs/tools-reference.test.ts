// Holds the reference pages of the command line and the built-in tools to the code.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { osTools } from "toolferry/os";
import { expect, test } from "vitest";
import { addCall } from "../../cli/call/command.js";
import { addHost } from "../../cli/host/command.js";
import { addServe } from "../../cli/serve/command.js";
import { addToken } from "../../cli/token/command.js";
import { OS_OPTION_KEYS } from "../../client/os/os-tools.js";
import { folderWith } from "../cli/folder-with.js";
import { startCli } from "../cli/start-cli.js";
import { ROOT } from "../support/run-example.js";
import { manual } from "./pages.js";

const proseOf = (page: string) => manual.find(({ path }) => path === `docs/reference/${page}.md`).prose;

/** The names in the first column of the tables under a heading, without any placeholder after a flag. */
function listedUnder(page: string, heading: string): string[] {
  const section = proseOf(page)
    .split(/^#+ /m)
    .find((each) => each.startsWith(`${heading}\n`));
  const cells = [...section.matchAll(/^\| (`.*?) \|(?!.*\n\|---)/gm)].map(([, cell]) => cell);
  return cells.flatMap((cell) => [...cell.matchAll(/`([\w-]+)[^`]*`/g)].map(([, name]) => name)).sort();
}

const program = new Command();
for (const add of [addServe, addHost, addToken, addCall]) add(program);

test("every command in --help has a section, and has its flags checked below", async () => {
  const { stdout } = await startCli(["--help"]).ended;
  const commands = [...stdout.matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name);
  expect(proseOf("cli").match(/(?<=^## `toolferry )\w+/gm)).toEqual(commands);
  expect(program.commands.map((command) => command.name())).toEqual(commands);
});

test.each(program.commands.map((command) => [command.name(), command.options] as const))(
  "the table for %s has exactly its flags",
  (name, options) => {
    const listed = listedUnder("cli", `\`toolferry ${name}\``).filter((each) => each.startsWith("--"));
    expect(listed).toEqual(options.map(({ long }) => long).sort());
  },
);

test("the table of options has exactly those that osTools accepts", () => {
  expect(listedUnder("tools", "Options")).toEqual([...OS_OPTION_KEYS].sort());
});

test("the sandbox's table has exactly the options in the API report", () => {
  const report = readFileSync(join(ROOT, "api/os.md"), "utf8");
  const [, fields] = /interface SandboxOptions \{(.*?)^\}/ms.exec(report);
  expect(listedUnder("tools", "The sandbox")).toEqual(fields.match(/(?<=^ {4})\w+/gm).sort());
});

test("every built-in tool is listed", () => {
  const listed = ["bash", ...listedUnder("tools", "File tools"), ...listedUnder("tools", "Background tasks")];
  const names = osTools({ root: folderWith()() }).map(({ name }) => name);
  expect(listed.sort()).toEqual(names.sort());
});
