import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { describeThrown } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/value.js";
import { readAsUtf8 } from "../../server/extras/text-file.js";
import type { Store } from "../../server/store/store.js";
import type { ToolServerOptions } from "../../server/tool-server.js";
import { isUrl } from "./open-store.js";

/** The server's options, where `store` may also be what `--store` takes. The server checks them. */
export type Config = Omit<ToolServerOptions, "store" | "secret"> & { store?: Store | string };

const FLAGS_ONLY = ["port", "host"];
const MAX_MIB = 4;

/** @throws An error that names the file. */
export async function readConfig(path: string): Promise<Config> {
  try {
    if (statSync(path).isDirectory()) throw new Error("It is a folder.");
    const config = /\.[cm]?[jt]s$/i.test(path) ? await fromModule(path) : fromJson(path);
    if ("secret" in config)
      throw new Error('Put the secret in TOOLFERRY_SECRET, where "toolferry token" finds it too.');
    for (const key of FLAGS_ONLY) if (key in config) throw new Error(`Give ${key} as --${key}.`);
    const { store } = config;
    if (store === null) throw new Error("store must be a path or a URL. Leave it out to use memory.");
    if (typeof store !== "string" || isUrl(store)) return config;
    if (store.trim() === "") throw new Error("store must not be empty.");
    return { ...config, store: resolve(dirname(path), store) };
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException)?.code === "ENOENT" && (error as { path?: string }).path === path;
    throw new Error(`${path}: ${missing ? "There is no such file." : describeThrown(error)}`);
  }
}

async function fromModule(path: string): Promise<Record<string, unknown>> {
  const config: unknown = await (await import(pathToFileURL(resolve(path)).href)).default;
  if (isRecord(config)) return config;
  throw new Error("Its default export must be an object of the server's options.");
}

function fromJson(path: string): Record<string, unknown> {
  const bytes = readAsUtf8(path, MAX_MIB);
  const text = bytes.toString();
  // A rule with a mangled path in it would silently match nothing.
  if (!bytes.equals(Buffer.from(text))) throw new Error("It is not UTF-8. Save it in that encoding.");
  const at = (offset: number): string => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (first) {
    const cause = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    throw new Error(`It is not JSON: ${cause.toLowerCase()} at ${at(first.offset)}.`);
  }
  if (tree?.type !== "object") throw new Error("It must hold an object of the server's options.");
  const repeated = repeatedKey(tree);
  if (repeated) throw new Error(`"${repeated.value}" is given a second time at ${at(repeated.offset)}.`);
  return structuredClone(getNodeValue(tree));
}

/** The later of two would replace the earlier, which may be a list of things to deny. */
function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<string>();
  for (const child of children) {
    const key = type === "object" ? child.children?.[0] : undefined;
    if (key && seen.has(key.value)) return key;
    if (key) seen.add(key.value);
    const within = repeatedKey(child);
    if (within) return within;
  }
  return undefined;
}
