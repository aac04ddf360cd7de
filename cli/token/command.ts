import { type Command, Option } from "commander";
import { duration, id } from "../arguments.js";
import { ROLES } from "./roles.js";

export interface TokenCommandOptions {
  conversation?: string;
  role: keyof typeof ROLES;
  subject?: string;
  ttl: number;
}

const MORE_HELP = `
Roles:
  client   lends tools, answers questions and approvals, watches and sends
  agent    dispatches and watches, and so cannot approve its own calls
  device   as client, but in the conversations that its --subject is invited to
  inviter  invites, dismisses and lists devices: in every conversation, unless given one

It is signed with TOOLFERRY_SECRET, which must be the server's. No server need be running.

Examples:
  toolferry token --conversation c1 --role agent --ttl 8h
  toolferry token --role device --subject ada --ttl 30d`;

export function addToken(program: Command): void {
  const role = new Option("--role <role>", "what it may do (required)").choices(Object.keys(ROLES));
  const ttl = new Option("--ttl <time>", "how long it lasts, up to 30d").argParser(duration("1s", "30d"));
  program
    .command("token")
    .description("Print a token for a client, an agent, a device or an inviter.")
    .option("--conversation <id>", "the conversation that it is for (required for a client or an agent)", id)
    .addOption(role.makeOptionMandatory())
    .option("--subject <name>", "who it is for (required for a device; default: the role)", id)
    .addOption(ttl.default(3_600_000, "1h"))
    .addHelpText("after", MORE_HELP)
    .action(async (options: TokenCommandOptions, command: Command) => {
      const problem = roleProblem(options);
      if (problem) command.error(`error: ${problem}`);
      await (await import("./run.js")).runToken(options);
    });
}

function roleProblem({ role, conversation, subject }: TokenCommandOptions): string | undefined {
  if (role === "inviter") return undefined;
  if (role !== "device") return conversation ? undefined : "required option '--conversation <id>' not specified";
  if (conversation) return "a device joins by invitation. For one conversation, use --role client.";
  // With a default subject, all the people who left it out would share their invitations.
  return subject ? undefined : "a device's token needs --subject, the person whose device it is.";
}
