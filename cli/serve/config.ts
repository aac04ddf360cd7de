import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseJsonc } from "../../base/jsonc.js";
import { describeThrown } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/value.js";
import type { McpHandlerOptions } from "../../server/adapters/mcp/options.js";
import type { ToolServerOptions } from "../../server/options.js";
import type { RedisSentinelStoreOptions, RedisStoreOptions } from "../../server/store/redis/index.js";
import type { Store } from "../../server/store/store.js";
import { expandHome } from "../arguments.js";
import { isRedisOptions, isUrl, type RedisOptions } from "./open-store.js";
import type { WebhookOptions } from "./webhook-options.js";

/**
 * The server's options, where `store` may also be what `--store` or `redisStore` takes, the MCP route's and the webhook's.
 * Each checks its own.
 */
export type Config = Omit<ToolServerOptions, "store" | "secret"> & {
  store?: Store | RedisOptions | string;
  mcp?: McpHandlerOptions;
  webhook?: WebhookOptions;
};

const FLAGS_ONLY = ["port", "host"];
const MAX_MIB = 4;

/** @throws An error that names the file. */
export async function readConfig(path: string): Promise<Config> {
  try {
    if (statSync(path).isDirectory()) throw new Error("It is a folder.");
    // Editors read `$schema` to offer completions.
    const { $schema: _, ...config } = /\.[cm]?[jt]s$/i.test(path) ? await fromModule(path) : fromJson(path);
    if ("secret" in config)
      throw new Error('Put the secret in TOOLFERRY_SECRET, where "toolferry token" finds it too.');
    for (const key of FLAGS_ONLY) if (key in config) throw new Error(`Give ${key} as --${key}.`);
    const { store } = config;
    if (store === null) throw new Error("store must be a path or a URL. Leave it out to use memory.");
    if (isRedisOptions(store)) return { ...config, store: readRedisOptions(store, dirname(path)) };
    if (typeof store !== "string") return config;
    checkStoreText(store);
    return isUrl(store) ? config : { ...config, store: resolve(dirname(path), expandHome(store)) };
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException)?.code === "ENOENT" && (error as { path?: string }).path === path;
    throw new Error(`${path}: ${missing ? "There is no such file." : describeThrown(error)}`);
  }
}

/** JSON cannot read a file, so a certificate or key that is not PEM text is a path, relative to the config. */
function readRedisOptions(options: RedisOptions, folder: string): RedisOptions {
  const { url, sentinel, password, tls } = options as Partial<RedisStoreOptions & RedisSentinelStoreOptions>;
  if ([url, sentinel?.urls, password].flat().some((text) => typeof text === "string" && /\$\{[^}]*\}/.test(text)))
    throw new Error("store has a variable, which is not filled in. Use process.env in a .mjs file.");
  if (!isRecord(tls)) return options;
  const read = (option: string, given: unknown): unknown => {
    if (Array.isArray(given)) return given.map((each) => read(option, each));
    if (typeof given !== "string" || given.includes("-----BEGIN")) return given;
    try {
      return readFileSync(resolve(folder, expandHome(given)));
    } catch (error) {
      // Node's message quotes the path, which may be a key that was pasted without its first line.
      throw new Error(
        `store.tls.${option} is neither PEM text nor a file that can be read (${(error as NodeJS.ErrnoException).code}).`,
      );
    }
  };
  const files = ["ca", "cert", "key"].map((option) => [option, read(option, tls[option])]);
  return { ...options, tls: { ...tls, ...Object.fromEntries(files) } };
}

/** Refuses a store that would become a file with a name that nobody meant. The text may hold a password. */
function checkStoreText(store: string): void {
  if (store.trim() === "") throw new Error("store must not be empty.");
  if (/\$\{[^}]*\}|^\$\w+([\\/]|$)|^%\w+%/.test(store)) {
    throw new Error("store has a variable, which is not filled in. Use --store, or process.env in a .mjs file.");
  }
  if (/\p{Cc}/u.test(store)) throw new Error("store has a control character. Write a backslash as \\\\, or use /.");
}

async function fromModule(path: string): Promise<Record<string, unknown>> {
  // Node would run the module with U+FFFD in place of each invalid byte.
  if (!isUtf8(readFileSync(path))) throw new Error("It is not UTF-8. Save it in that encoding.");
  const config: unknown = await (await import(pathToFileURL(resolve(path)).href)).default;
  if (isRecord(config)) return config;
  throw new Error("Its default export must be an object of the server's options.");
}

function fromJson(path: string): Record<string, unknown> {
  if (statSync(path).size > MAX_MIB * 2 ** 20) throw new Error(`It is over the limit of ${MAX_MIB} MiB.`);
  const config = parseJsonc(readFileSync(path), {
    syntax: (cause, at) => `It is not JSON: ${cause} at ${at}.`,
    repeatedKey: (key, at) => `${key} is given a second time at ${at}.`,
    encoding: (at) => `It is not UTF-8 at ${at}. Save it in that encoding.`,
  });
  if (isRecord(config)) return config;
  throw new Error("It must hold an object of the server's options.");
}
