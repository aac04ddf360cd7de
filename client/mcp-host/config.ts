import { readFile, stat } from "node:fs/promises";
import * as z from "zod/mini";
import { parseJsonc } from "../../base/jsonc.js";
import { nearest } from "../../base/nearest.js";
import { problemWith } from "../../base/problem.js";
import { describeThrown } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/value.js";

/** How to start one stdio MCP server. */
export interface McpServerConfig {
  /** The program. No shell reads it or its arguments. */
  command: string;
  /** The command's arguments. */
  args?: string[];
  /** The server's environment variables, besides `PATH`, `HOME` and a few more that hold no secret. */
  env?: Record<string, string>;
  /** The host's working directory by default. */
  cwd?: string;
  /** With `false`, every tool counts as destructive, whatever the server says of it. True by default. */
  trustAnnotations?: boolean;
}

/** What a file of MCP servers holds. */
export interface McpConfig {
  /** The servers that can be started, by name. */
  servers: Record<string, McpServerConfig>;
  /** Warnings to show the person: each entry that was left out, and each setting that was ignored. */
  warnings: string[];
}

const serverSchema = z.object({
  command: z.string(),
  args: z.optional(z.array(z.string())),
  env: z.optional(z.record(z.string(), z.string())),
  cwd: z.optional(z.string()),
  trustAnnotations: z.optional(z.boolean()),
});
export const SERVER_KEYS = Object.keys(serverSchema.shape);
const FILE_KEYS = [...SERVER_KEYS, "type", "disabled", "enabled", "description"];
const MAX_NAME_CHARS = 100;
const MAX_FILE_BYTES = 16 * 1024 * 1024;
const VARIABLE = /\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}|\$\{[^}]*\}/g;

/** What is wrong with a server's name or config, if anything. */
export function serverProblem(name: string, config: unknown): string | undefined {
  if (name === "" || name.length > MAX_NAME_CHARS) return `its name must have 1 to ${MAX_NAME_CHARS} characters`;
  if (!isRecord(config)) return "it must be an object";
  if (!config.command) return 'it has no "command"';
  return problemWith(serverSchema, config);
}

/**
 * Reads a file in the usual `mcpServers` form, which may have comments, trailing commas and a byte-order mark.
 * A bad entry is left out with a warning.
 * @throws Error if the file as a whole cannot be used.
 */
export async function readMcpConfig(file: string): Promise<McpConfig> {
  const root = parseJsonc(await readBytes(file), {
    syntax: (cause, at) => `${file}, ${at}: not valid JSON (${cause}).`,
    repeatedKey: (key, at) => `${file}, ${at}: ${key} is given twice.`,
    encoding: (at) => `${file}, ${at}: not valid UTF-8. Save the file in that encoding.`,
  });
  const entries = isRecord(root) ? (root.mcpServers ?? root.servers) : undefined;
  if (!isRecord(entries)) throw new Error(`${file} must hold { "mcpServers": { "NAME": { "command": ... } } }.`);
  const servers: [string, McpServerConfig][] = [];
  const warnings: string[] = [];
  for (const [name, entry] of Object.entries(entries)) {
    if (isRecord(entry) && (entry.disabled === true || entry.enabled === false)) continue;
    const owner = `MCP server ${JSON.stringify(name)}`;
    try {
      servers.push([name, readServer(name, entry)]);
    } catch (error) {
      warnings.push(`${owner} is left out: ${describeThrown(error)}.`);
      continue;
    }
    for (const key of Object.keys(entry as object).filter((key) => !FILE_KEYS.includes(key))) {
      const [near] = nearest(key, FILE_KEYS);
      warnings.push(`${owner}: ${JSON.stringify(key)} is ignored.${near ? ` Did you mean "${near}"?` : ""}`);
    }
  }
  return { servers: Object.fromEntries(servers), warnings };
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

function readServer(name: string, entry: unknown): McpServerConfig {
  if (!isRecord(entry)) throw new Error("it must be an object");
  const remote = !entry.command && (entry.url ?? entry.serverUrl ?? entry.httpUrl);
  if (remote) throw new Error('it has a URL, and only servers with a "command" (stdio) can be lent');
  for (const key of ["disabled", "enabled"]) {
    if (typeof (entry[key] ?? true) !== "boolean") throw new Error(`${key} must be true or false`);
  }
  const given = SERVER_KEYS.filter((key) => (entry[key] ?? undefined) !== undefined);
  const config = Object.fromEntries(
    given.map((key) => [key, key === "trustAnnotations" ? entry[key] : expanded(entry[key])]),
  );
  const problem = serverProblem(name, config);
  if (problem) throw new Error(problem);
  return config as unknown as McpServerConfig;
}

/** Expands the variables in a setting, and turns numbers and booleans into the strings that a process takes. */
function expanded(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(expanded);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, expanded(member)]));
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  if (typeof value !== "string") return value;
  return value.replace(VARIABLE, (whole, name?: string, fallback?: string) => {
    if (name === undefined) throw new Error(`${whole} is not supported; write \${NAME} for a variable`);
    // Windows ignores the case of a variable's name.
    if (/^TOOLFERRY_(TOKEN|SECRET)$/i.test(name)) throw new Error(`${name} is never passed to an MCP server`);
    const found = fallback === undefined ? process.env[name] : process.env[name] || fallback;
    if (typeof found !== "string") throw new Error(`the variable ${name} is not set`);
    return found;
  });
}
