import { isAbsolute, sep } from "node:path";
import { realLocation } from "../../files/roots.js";
import type { Findings, PathUse } from "../analyser/findings.js";
import { example, isKnown, NAME, UNKNOWN } from "../analyser/value.js";
import { accessTo, type Layout } from "./layout.js";
import { TEMPORARY } from "./mounts.js";
import { entryAt, isWithin, reach } from "./paths.js";

/** Reading these tells nothing of the person's own. */
const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", "/proc/cpuinfo", "/proc/meminfo"];
/** Beyond this many, paths keep their cautions without being looked up. */
const MAX_PATHS = 1000;

/**
 * Removes from a command's findings the paths that need no caution in the sandbox. It does not stop a read of the
 * person's other files, or a change inside the roots, so those stay.
 */
export async function dropPrevented({ paths, placements }: Findings, layout: Layout): Promise<void> {
  for (const [key, pathUse] of [...paths].slice(0, MAX_PATHS)) {
    if (await isHarmless(pathUse, layout)) paths.delete(key);
  }
  for (const [key, placement] of [...placements].slice(0, MAX_PATHS)) {
    // What is moved to the temporary folder is lost with that folder.
    if (placement.kind === "move" || placement.path.includes(NAME)) continue;
    const real = await locate(placement);
    if (real !== undefined && accessTo(real, layout) !== "write") placements.delete(key);
  }
}

async function isHarmless(pathUse: PathUse, layout: Layout): Promise<boolean> {
  const real = await locate(pathUse);
  if (real === undefined) return pathUse.use !== "read" && !/(^|\/)\.[^./]/.test(pathUse.path);
  const access = accessTo(real, layout);
  if (pathUse.use !== "read") return access !== "write";
  if (pathUse.path.includes(NAME)) return false;
  return access === "hidden" || reach(SYSTEM, real) >= 0 || (isWithin(TEMPORARY, real) && !entryAt(real));
}

/** The real path, if it is known before the command runs. */
async function locate({ path, folder }: { path: string; folder: string }): Promise<string | undefined> {
  const named = example(path);
  if (named.includes(UNKNOWN) || !(isAbsolute(named) || isKnown(folder))) return undefined;
  return realLocation(isAbsolute(named) ? named : `${folder}${sep}${named}`);
}
