import { type Command, InvalidArgumentError } from "commander";
import { duration, filled, id, pathId } from "../arguments.js";

export interface CallOptions {
  conversation: string;
  id?: string;
  turnId?: string;
  timeout?: number;
  listener?: string;
  json?: boolean;
  progress?: boolean;
}

const MORE_HELP = `
An agent's token is read from TOOLFERRY_TOKEN.
HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY and NODE_EXTRA_CA_CERTS are obeyed.

Exit codes:
  0  the call succeeded
  1  nothing was dispatched: the server is away, or refused the request
  2  the command line is wrong
  3  the call failed, and the tool did not run
  4  the call failed, and the tool ran
  5  no result came, and the tool may have run

Example:
  toolferry call http://127.0.0.1:8787 read '{"path":"a.txt"}' --conversation c1`;

export function addCall(program: Command): void {
  program
    .command("call")
    .description("Call one of a conversation's tools, as an agent would.")
    .argument("<url>", "the server's http:// or https:// address", address)
    .argument("<tool>", "the tool's name", filled)
    .argument("[args]", "its arguments as JSON, or - to read them from stdin", "{}")
    .requiredOption("--conversation <id>", "the conversation (required)", pathId)
    .option("--id <id>", "the call's id (default: random, or call_1 with --turn-id)", id)
    .option("--turn-id <id>", "makes it safe to repeat: the same command gets the first outcome", id)
    .option("--timeout <time>", "how long the tool may take, such as 30s", duration("1ms", "24d"))
    .option("--listener <name>", "the listener that must run it", id)
    .option("--json", "print the whole outcome as JSON")
    .option("--progress", "print progress updates on stderr")
    .addHelpText("after", MORE_HELP)
    .action(async (url: URL, tool: string, args: string, options: CallOptions, command: Command) => {
      const { readArgs } = await import("./args.js");
      const parsed = await readArgs(args).catch((error: Error) => command.error(`error: ${error.message}`));
      process.exitCode = await (await import("./run.js")).runCall(url, tool, parsed, options);
    });
}

/** Also accepts the `ws://` address that `host` takes, since both use the same port. */
function address(value: string): URL {
  if (/^(ws|http)s?:\/\//i.test(value) && URL.canParse(value)) return new URL(value.replace(/^ws/i, "http"));
  throw new InvalidArgumentError("It must be a URL that starts with http:// or https://.");
}
