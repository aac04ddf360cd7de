import { readFileSync, statSync } from "node:fs";
import { ToolferryError } from "../index.js";

/** Reads a whole file, and refuses a file over `maxMiB` before reading any of it. */
export function readLimited(path: string, maxMiB: number): Buffer {
  if (statSync(path).size > maxMiB * 2 ** 20)
    throw new ToolferryError("too_large", `${path} is over the limit of ${maxMiB} MiB.`);
  return readFileSync(path);
}
