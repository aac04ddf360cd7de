import { type Command, InvalidArgumentError, Option } from "commander";
import { duration, filled, pathId } from "../arguments.js";

export interface ServeOptions {
  port: number;
  host: string;
  store?: string;
  resumeWindow?: number;
  config?: string;
  drain: number;
  conversation: string;
  quiet?: boolean;
}

const MORE_HELP = `
Tokens are signed with TOOLFERRY_SECRET. Without it a secret is generated, which
lasts until the server stops. A time has a unit, as in 500ms, 30s or 5m.

Example:
  export TOOLFERRY_SECRET=$(openssl rand -hex 32)
  toolferry serve --store data/toolferry.db --resume-window 60s`;

export function addServe(program: Command): void {
  const time = duration("0", "24d");
  const drain = new Option("--drain <time>", "how long running calls get to finish when it is stopped");
  program
    .command("serve")
    .description("Run a server with an HTTP API, MCP and a web console.")
    .option("--port <port>", "the port, or 0 for any free one", port, 8787)
    .option("--host <address>", "the address to listen on", filled, "127.0.0.1")
    .option("--store <where>", "a SQLite file or a redis:// URL (default: memory)", filled)
    .option("--resume-window <time>", "how long a client that drops may come back (default: 0)", time)
    .option("--config <file>", "the server's options, as JSON or a JavaScript module; flags win", filled)
    .addOption(drain.argParser(time).default(25_000, "25s"))
    .option("--conversation <id>", "the conversation that the printed lines are for", pathId, "demo")
    .option("--quiet", "print no link, no lines to try, and so no tokens")
    .addHelpText("after", MORE_HELP)
    .action(async (options: ServeOptions) => (await import("./run.js")).runServe(options));
}

function port(value: string): number {
  if (/^\d+$/.test(value) && Number(value) <= 65_535) return Number(value);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}
