// Turns a path into what this operating system calls it, by spelling alone. Nothing here touches the disk.

import { homedir } from "node:os";
import { win32 } from "node:path";
import { expandHome } from "../../../base/paths/home.js";
import { DRIVE } from "../../../base/paths/spelling.js";
import { invalid, showPath } from "./refusals.js";

export interface PathSystem {
  windows: boolean;
  home: string;
}

export const thisSystem = (): PathSystem => ({ windows: process.platform === "win32", home: homedir() });

const DEVICE = /^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\.|$)/i;

/** Expands `~`, and on Windows a drive as Git Bash or a URL writes it. Throws for a name that Windows cannot have. */
export function nativePath(path: string, { windows, home }: PathSystem): string {
  if (!windows) return expandHome(path, home);
  const slashed = expandHome(path, home, true)
    .replaceAll("\\", "/")
    .replace(/^\/\/\?\/UNC\//i, "//");
  const [prefix = "", letter, bashLetter] = DRIVE.exec(slashed) ?? [];
  const rest = slashed.slice(prefix.length);
  if (!isNetworkPath(slashed) || prefix) checkWindowsNames(path, rest.split("/"));
  else checkWindowsNames(path, rest.split("/").slice(3));
  return win32.normalize(prefix ? `${(letter ?? bashLetter)?.toUpperCase()}:${rest || "/"}` : rest);
}

function checkWindowsNames(path: string, names: string[]): void {
  const refuse = (problem: string) => invalid(`${showPath(path)} cannot be used on Windows: ${problem}.`);
  for (const name of names) {
    if (DEVICE.test(name)) throw refuse(`${showPath(name)} is the name of a device, not of a file`);
    const forbidden = /[<>:"|?*]|[^ -\uffff]/.exec(name)?.[0];
    if (forbidden) throw refuse(`a name cannot hold ${JSON.stringify(forbidden)}`);
    if (/[. ]$/.test(name) && name !== "." && name !== "..") throw refuse("a name cannot end in a dot or a space");
  }
}

const isNetworkPath = (path: string): boolean => /^[\\/]{2}/.test(path);

/**
 * Whether a path names a device, or a network share that no root is on. Windows would contact that host, and offer it
 * the user's credentials, merely to resolve the path.
 */
export function isForeignShare(path: string, roots: readonly string[], { windows }: PathSystem): boolean {
  if (!windows) return false;
  const shareOf = (each: string) => win32.parse(win32.normalize(`${each}\\`)).root.toLowerCase();
  const isNamespaced = /^[\\/]\?\?[\\/]/.test(path);
  return isNamespaced || (isNetworkPath(path) && !roots.some((root) => shareOf(root) === shareOf(path)));
}
