import { createHash } from "node:crypto";
import { toolNameProblem } from "../../base/define-tool.js";

const MAX_CHARS = 64;
const HASH_CHARS = 8;
/** The most characters kept of the server's name, which leaves most of a long name to the tool. */
const MAX_SERVER_CHARS = 24;

const legal = (text: string): string => text.replace(/[^A-Za-z0-9_-]/gu, "_");

/**
 * Names a lent tool `server__tool`, with a hash of both added if the name had to be changed or is ambiguous. The name
 * depends on no other tool, so rules and grants that use it keep their meaning as tools come and go.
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
