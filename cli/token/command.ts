import { type Command, Option } from "commander";
import { duration, id } from "../arguments.js";
import { ROLES } from "./roles.js";

export interface TokenCommandOptions {
  conversation: string;
  role: keyof typeof ROLES;
  subject?: string;
  ttl: number;
}

const MORE_HELP = `
Roles:
  client  lends tools, answers questions and approvals, watches and sends
  agent   dispatches and watches, and so cannot approve its own calls

It is signed with TOOLFERRY_SECRET, which must be the server's. No server need be running.

Example:
  toolferry token --conversation c1 --role agent --ttl 8h`;

export function addToken(program: Command): void {
  const role = new Option("--role <role>", "what it may do (required)").choices(Object.keys(ROLES));
  const ttl = new Option("--ttl <time>", "how long it lasts, up to 30d").argParser(duration("1s", "30d"));
  program
    .command("token")
    .description("Print a token for a client or an agent.")
    .requiredOption("--conversation <id>", "the conversation that it is for (required)", id)
    .addOption(role.makeOptionMandatory())
    .option("--subject <name>", "who it is for (default: the role)", id)
    .addOption(ttl.default(3_600_000, "1h"))
    .addHelpText("after", MORE_HELP)
    .action(async (options: TokenCommandOptions) => (await import("./run.js")).runToken(options));
}
