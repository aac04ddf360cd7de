import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, parse as parsePath, resolve } from "node:path";
import { parse as parseDotenv } from "dotenv";
import { decodeConfig, parseJsonc, UNDECODED } from "../../base/jsonc.js";
import { nearest } from "../../base/nearest.js";
import { checkOptions, checkString } from "../../base/options.js";
import { describeThrown } from "../../protocol/errors.js";
import * as s from "../../protocol/shape.js";
import { isRecord } from "../../protocol/value.js";
import { isInherited } from "./environment.js";
import { expanded, isHostSecret, type Scope, withHome } from "./variables.js";

/** How to start one stdio MCP server. */
export interface McpServerConfig {
  /** The program. No shell reads it or its arguments. */
  command: string;
  /** The command's arguments. */
  args?: string[];
  /** The server's environment variables, besides the host's `PATH`, `HOME`, proxy settings and a few more. */
  env?: Record<string, string>;
  /** Those of the host's variables that the server is not to get, such as `HTTPS_PROXY`. */
  unsetEnv?: string[];
  /** The host's working directory by default. */
  cwd?: string;
  /** With `false`, every tool counts as destructive, whatever the server says of it. True by default. */
  trustAnnotations?: boolean;
}

/** What {@link readMcpConfig} takes. */
export interface McpConfigOptions {
  /** The workspace folder of a file that is in no project's `.vscode` or `.cursor`. The file's own folder by default. */
  root?: string;
}

/** What a file of MCP servers holds. */
export interface McpConfig {
  /** The servers that can be started, by name. */
  servers: Record<string, McpServerConfig>;
  /** Warnings to show the person: each entry that was left out, and each setting that was ignored. */
  warnings: string[];
}

const serverFields = {
  command: s.string(),
  args: s.optional(s.array(s.string())),
  env: s.optional(s.record(s.string())),
  unsetEnv: s.optional(s.array(s.string())),
  cwd: s.optional(s.string()),
  trustAnnotations: s.optional(s.boolean()),
};
export const SERVER_KEYS = Object.keys(serverFields);
const FILE_KEYS = [...SERVER_KEYS, "envFile", "type", "disabled", "enabled", "description"];
const MAX_NAME_CHARS = 100;
const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** What is wrong with a server's name or config, if anything. */
export function serverProblem(name: string, config: unknown): string | undefined {
  if (name === "" || name.length > MAX_NAME_CHARS) return `its name must have 1 to ${MAX_NAME_CHARS} characters`;
  if (!isRecord(config)) return "it must be an object";
  if (!config.command) return 'it has no "command"';
  return s.problemIn(s.object(serverFields), config);
}

/**
 * Reads a file in the usual `mcpServers` form, or VS Code's or Cursor's `mcp.json`. It may have comments, trailing
 * commas and a byte-order mark. A bad entry is left out with a warning.
 * @throws Error if the file as a whole cannot be used.
 */
export async function readMcpConfig(file: string, options: McpConfigOptions = {}): Promise<McpConfig> {
  checkOptions("readMcpConfig", options, { root: checkString });
  const parsed = parseJsonc(await readBytes(file), {
    syntax: (cause, at) => `${file}, ${at}: not valid JSON (${cause}).`,
    repeatedKey: (key, at) => `${file}, ${at}: ${key} is given twice.`,
    encoding: (at) => `${file}, ${at}: not valid UTF-8. Save the file in that encoding.`,
  });
  // VS Code's settings.json has the same under "mcp".
  const top = [parsed, isRecord(parsed) && parsed.mcp].filter(isRecord).find((it) => it.mcpServers ?? it.servers);
  const entries = top?.mcpServers ?? top?.servers;
  if (!top || !isRecord(entries))
    throw new Error(`${file} must hold { "mcpServers": { "NAME": { "command": ... } } }.`);
  const project = projectOf(file);
  const scope = { workspaceFolder: project ?? resolve(options.root ?? dirname(file)), inputs: top.inputs };
  const servers: [string, McpServerConfig][] = [];
  const warnings = top.mcpServers && top.servers ? [`${file}: "servers" is ignored, since it has "mcpServers".`] : [];
  for (const [name, entry] of Object.entries(entries)) {
    if (isRecord(entry) && (entry.disabled === true || entry.enabled === false)) continue;
    const owner = `MCP server ${JSON.stringify(name)}`;
    try {
      const server = await readServer(name, entry, scope);
      // An editor starts a project's servers in the project's folder.
      servers.push([name, project ? { ...server, cwd: resolve(project, server.cwd ?? "") } : server]);
    } catch (error) {
      warnings.push(`${owner} is left out: ${describeThrown(error).replace(/\.$/, "")}.`);
      continue;
    }
    for (const key of Object.keys(entry as object).filter((key) => !FILE_KEYS.includes(key))) {
      const [near] = nearest(key, FILE_KEYS);
      warnings.push(`${owner}: ${JSON.stringify(key)} is ignored.${near ? ` Did you mean "${near}"?` : ""}`);
    }
  }
  return { servers: Object.fromEntries(servers), warnings };
}

/** The project in whose `.vscode` or `.cursor` folder the file is. The one in the home folder serves every project. */
function projectOf(file: string): string | undefined {
  const { dir, base } = parsePath(dirname(resolve(file)));
  return [".vscode", ".cursor"].includes(base) && dir !== homedir() ? dir : undefined;
}

async function readBytes(file: string): Promise<Uint8Array> {
  try {
    if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error("it is over 16 MiB");
    return await readFile(file);
  } catch (cause) {
    const missing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    throw new Error(`Cannot read ${file}: ${missing ? "there is no such file." : describeThrown(cause)}`, { cause });
  }
}

async function readServer(name: string, entry: unknown, scope: Scope): Promise<McpServerConfig> {
  if (!isRecord(entry)) throw new Error("it must be an object");
  const remote = !entry.command && (entry.url ?? entry.serverUrl ?? entry.httpUrl);
  if (remote) throw new Error('it has a URL, and only servers with a "command" (stdio) can be lent');
  for (const key of ["disabled", "enabled"]) {
    if (typeof (entry[key] ?? true) !== "boolean") throw new Error(`${key} must be true or false`);
  }
  const setting = (key: string): unknown => expanded(withHome(entry[key]), scope);
  const given = SERVER_KEYS.filter((key) => (entry[key] ?? undefined) !== undefined);
  const config = Object.fromEntries(given.map((key) => [key, key === "trustAnnotations" ? entry[key] : setting(key)]));
  const own = config.env ?? {};
  if (isRecord(own) && (config.env || entry.envFile)) {
    const fromFile = entry.envFile ? await readEnvFile(setting("envFile"), scope) : {};
    const variables = Object.entries({ ...fromFile, ...own });
    config.env = Object.fromEntries(variables.filter(([, value]) => value !== null));
    const unset = variables.flatMap(([variable, value]) => (value === null && isInherited(variable) ? variable : []));
    if (unset.length > 0) config.unsetEnv = [config.unsetEnv ?? [], unset].flat();
  }
  const problem = serverProblem(name, config);
  if (problem) throw new Error(problem);
  return config as unknown as McpServerConfig;
}

async function readEnvFile(path: unknown, { workspaceFolder }: Scope): Promise<Record<string, string>> {
  if (typeof path !== "string") throw new Error("envFile must be a path");
  const file = resolve(workspaceFolder, path);
  const text = decodeConfig(await readBytes(file));
  const variables = Object.entries(parseDotenv(text));
  if (text.includes("\0") || variables.some(([, value]) => value.includes(UNDECODED))) {
    throw new Error(`${file} is not valid UTF-8. Save the file in that encoding`);
  }
  return Object.fromEntries(variables.filter(([name]) => !isHostSecret(name)));
}
