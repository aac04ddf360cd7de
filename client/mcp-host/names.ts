import { createHash } from "node:crypto";
import { toolNameProblem } from "../../base/define-tool.js";

const MAX_CHARS = 64;
const HASH_CHARS = 8;
/** Leaves most of a long name for the tool's own part. */
const MAX_SERVER_CHARS = 24;

const legal = (text: string): string => text.replace(/[^A-Za-z0-9_-]/gu, "_");

/**
 * `server__tool`, ending in a hash of both if it had to be changed or could be another pair's. It depends on nothing
 * else, so no tool's name moves when another comes or goes, and rules and grants that name it keep their meaning.
 */
export function portableName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  if (!toolNameProblem(plain) && plain.indexOf("__") === server.length) return plain;
  const hash = createHash("sha256")
    .update(JSON.stringify([server, tool]))
    .digest("hex")
    .slice(0, HASH_CHARS);
  const prefix = legal(server)
    .replace(/^[0-9-]/, "_$&")
    .slice(0, MAX_SERVER_CHARS);
  return `${`${prefix}__${legal(tool)}`.slice(0, MAX_CHARS - HASH_CHARS - 1)}_${hash}`;
}
