import { readFileSync, statSync } from "node:fs";
import { ToolferryError } from "../index.js";

/** A file's bytes as UTF-8 with no byte-order mark. Windows PowerShell and Notepad may have saved it as UTF-16. */
export function readAsUtf8(path: string, maxMiB: number): Buffer {
  if (statSync(path).size > maxMiB * 2 ** 20)
    throw new ToolferryError("too_large", `${path} is over the limit of ${maxMiB} MiB.`);
  const bytes = readFileSync(path);
  const mark = bytes.toString("hex", 0, 3);
  if (mark === "efbbbf") return bytes.subarray(3);
  const utf16 = mark.startsWith("fffe") ? "utf-16le" : mark.startsWith("feff") ? "utf-16be" : undefined;
  return utf16 ? Buffer.from(new TextDecoder(utf16).decode(bytes)) : bytes;
}
