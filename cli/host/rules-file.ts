import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { parseJsonc } from "../../base/jsonc.js";
import { Roots } from "../../client/os/files/roots.js";
import { hideStateFolder } from "../../client/os/files/state-folders.js";
import { checkRules, type ListenerRules } from "../../client/rules.js";
import { describeThrown } from "../../protocol/errors.js";
import type { HostOptions } from "./options.js";

/** Reads the file of `--rules`, once, and puts it out of the tools' reach as the client's state is. */
export function readRules({ rules: file, root, extraRoot }: HostOptions): ListenerRules | undefined {
  if (file === undefined) return undefined;
  try {
    const rules = parseJsonc(readFileSync(file), {
      syntax: (cause, at) => `it is not valid JSON (${cause} at ${at}).`,
      repeatedKey: (key, at) => `${key} is given twice, at ${at}.`,
      encoding: (at) => `it must be saved as UTF-8, and is not at ${at}.`,
    }) as ListenerRules | undefined;
    if (rules === undefined) throw new Error("it is empty. Write {} for no rules.");
    checkRules("rules", rules);
    checkNoLentLink(file, new Roots(root, extraRoot));
    hideStateFolder(realpathSync.native(file));
    return rules;
  } catch (cause) {
    throw new Error(`The rules in ${file} cannot be used: ${describeThrown(cause)}`, { cause });
  }
}

/** A tool could point such a link at a file of its own, which the next start would read. */
function checkNoLentLink(file: string, roots: Roots): void {
  for (let path = file; path !== dirname(path); path = dirname(path)) {
    if (lstatSync(path).isSymbolicLink() && roots.contains(realpathSync.native(dirname(path)))) {
      throw new Error(`${path} is a symbolic link in a lent folder, where a tool could change it. Give the real path.`);
    }
  }
}
