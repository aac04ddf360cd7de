import { statSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { expandHome, filled, id } from "../arguments.js";
import { type HostOptions, TRUST_MEANINGS } from "./options.js";

const MORE_HELP = `
Trust modes:
${Object.entries(TRUST_MEANINGS)
  .map(([mode, meaning]) => `  ${mode.padEnd(6)}${meaning}`)
  .join("\n")}

Without --conversation the host stands by for its token's subject, and joins each
conversation that the server invites it to. It then waits for the server, and
keeps its state in the system's usual place.

The token is read from TOOLFERRY_TOKEN, unless a file or a command gives it.
Without a terminal nobody can be asked, so what needs approval is denied.

HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY and NODE_EXTRA_CA_CERTS are obeyed.

Examples:
  toolferry host wss://agent.example.com --conversation c1 --root . --sandbox --trust auto
  toolferry host wss://agent.example.com --root ~/site --token-file ~/.toolferry-token`;

export function addHost(program: Command): void {
  const trust = new Option("--trust <mode>", "what may run without asking").choices(Object.keys(TRUST_MEANINGS));
  const tokenFile = new Option("--token-file <file>", "read each fresh token from this file");
  program
    .command("host")
    .description("Lend this machine's files and shell to a conversation, or to all that invite it.")
    .argument("<url>", "the server's ws:// or wss:// address", address)
    .option("--conversation <id>", "the one conversation to join (default: stand by for invitations)", id)
    .requiredOption(
      "--root <dir>",
      "the folder that file tools are confined to and commands start in (required)",
      folder,
    )
    .addOption(trust.default("ask"))
    .option("--rules <file>", "a JSON file of calls to allow, ask about or deny, whatever the mode", path)
    .option(
      "--name <name>",
      "a stable name; a later host of that name replaces this one (default when standing by: MACHINE:ROOT)",
      id,
    )
    .option("--extra-root <dir>", "another folder for the file tools (repeatable)", repeated(folder))
    .option("--allow-env <name>", "pass on a variable that looks like a secret (repeatable)", repeated(variable))
    .option(
      "--sandbox",
      "confine commands to the folders, with no network or credentials (recommended; needs bubblewrap)",
    )
    .addOption(sandboxFlag("--sandbox-network", "let confined commands use the network"))
    .addOption(
      sandboxFlag("--sandbox-writable <dir>", "another folder that they may change (repeatable)").argParser(
        repeated(folder),
      ),
    )
    .addOption(
      sandboxFlag("--sandbox-hidden <path>", "a file or folder that they cannot read (repeatable)").argParser(
        repeated(path),
      ),
    )
    .option("--mcp <file>", "also lend the tools of the stdio MCP servers in this mcpServers file")
    .option("--accept-remote-approvals", "let approvals given on another device count here; this trusts the server")
    .addOption(tokenFile.argParser(path).conflicts("tokenCommand"))
    .option("--token-command <command>", "run this shell command for each fresh token", filled)
    .option("--state <dir>", "keep results, grants and what was read here, for after a restart", path)
    .option("--no-state", "keep nothing on disk")
    .option("--wait-for-server", "with --conversation, keep trying if the first connection fails")
    .addHelpText("after", MORE_HELP)
    .action(async (url: URL, options: HostOptions) => (await import("./run.js")).runHost(url, options));
}

const sandboxFlag = (flags: string, meaning: string): Option => new Option(flags, meaning).implies({ sandbox: true });

const repeated =
  (parse: (value: string) => string) =>
  (value: string, earlier: string[] = []): string[] => [...earlier, parse(value)];

function address(value: string): URL {
  if (/^(ws|http)s?:\/\//i.test(value) && URL.canParse(value)) return new URL(value);
  throw new InvalidArgumentError("It must be a URL that starts with ws:// or wss://.");
}

const path = (value: string): string => resolve(expandHome(filled(value)));

function folder(given: string): string {
  const value = expandHome(given);
  let isFolder: boolean;
  try {
    isFolder = statSync(value).isDirectory();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new InvalidArgumentError(code === "ENOENT" ? "There is no such folder." : message);
  }
  if (isFolder) return resolve(value);
  throw new InvalidArgumentError("It is not a folder.");
}

function variable(value: string): string {
  if (/^[A-Za-z_]\w*$/.test(value)) return value;
  throw new InvalidArgumentError("Give one variable's name, without a value.");
}
