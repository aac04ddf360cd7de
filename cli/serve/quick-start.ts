import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { sandboxProblem } from "../../client/os/shell/sandbox/check.js";
import type { Permission } from "../../server/hook/peer.js";
import type { ToolServer } from "../../server/tool-server.js";
import { ROLES } from "../token/roles.js";

const TOKEN_HOURS = 24;
/** The console's resume window, so that an open question survives a page reload even on a server that has no window. */
const CONSOLE_WINDOW_MS = 60_000;
const SANDBOX_ADVICE =
  "Recommended: add --sandbox, which keeps commands to that folder, without the network or your credentials.";

/** The console's URL and commands to try, each of which can be pasted into a POSIX shell as it is. */
export async function quickStart(
  server: ToolServer,
  origin: string,
  conversation: string,
  windowMs: number | undefined,
): Promise<string> {
  const issue = (subject: string, can: readonly Permission[], resumeWindowMs?: number): Promise<string> =>
    server.issueToken({ subject, can, resumeWindowMs, conversations: [conversation], ttlMs: TOKEN_HOURS * 3_600_000 });
  const person = await issue("console", ["answer", "watch", "send", "dispatch"], windowMs ?? CONSOLE_WINDOW_MS);
  const client = await issue("client", ROLES.client);
  const agent = await issue("agent", ROLES.agent);
  const id = encodeURIComponent(conversation);
  const routes = `${origin}/v1/conversations/${id}`;
  const host = [...thisProgram(), "host", origin.replace("http", "ws"), "--conversation", conversation, "--root", "."];
  const confines = await sandboxWorks();
  const call = JSON.stringify({ id: "call_1", name: "list", args: { path: "." } });
  return `
Open the console:
  ${origin}/#token=${person}&conversation=${id}

Lend a folder's files and shell, from a terminal in that folder:
  TOOLFERRY_TOKEN=${client} ${shellLine(host)}
It asks before each change. Add --accept-remote-approvals to be asked in the console too.${confines ? `\n${SANDBOX_ADVICE}` : ""}

Call a tool, as an agent would:
  ${shellLine(["curl", `${routes}/calls`, "-H", `Authorization: Bearer ${agent}`, "-d", call])}

MCP clients use ${routes}/mcp with that same header.
These tokens are for this conversation only, and last ${TOKEN_HOURS} hours. Ctrl-C stops.`;
}

async function sandboxWorks(): Promise<boolean> {
  let root: string | undefined;
  try {
    root = mkdtempSync(join(tmpdir(), "toolferry-"));
    return (await sandboxProblem({ root })) === undefined;
  } catch {
    // A server's container may have no temporary folder.
    return false;
  } finally {
    if (root) rmSync(root, { recursive: true, force: true });
  }
}

const shellLine = (words: string[]): string =>
  words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");

/** The command that starts this program in another terminal, whose `PATH` lacks what npx and npm scripts add. */
function thisProgram(): string[] {
  const script = realpathSync(process.argv[1] ?? "");
  const found = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .map((folder) => join(folder, "toolferry"))
    .find((path) => existsSync(path));
  if (found && realpathSync(found) === script) return ["toolferry"];
  return [process.execPath, ...process.execArgv.filter((flag) => !flag.startsWith("--inspect")), script];
}
