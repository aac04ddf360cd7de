import { isAbsolute, sep } from "node:path";
import type { NamedFiles } from "../../../rule-support.js";
import { lstatIfThere } from "../../files/entries.js";
import type { Roots } from "../../files/roots.js";
import { namesOf } from "../../files/rule-support.js";
import type { PathUse } from "./findings.js";
import { isStream } from "./path-cautions.js";
import { example, isKnown, UNKNOWN } from "./value.js";

/** The files that a command plainly names, for the client's rules on paths. */
export function namedFiles(paths: readonly PathUse[], roots: Roots): NamedFiles {
  return async () => {
    const [read, changed] = [new Set<string>(), new Set<string>()];
    const uses = paths.flatMap((each) => readingsOf(example(each.path), each.use).map((named) => ({ ...each, named })));
    for (const { named, folder, use } of uses) {
      if (named === "" || isStream(named) || named.includes(UNKNOWN) || !(isAbsolute(named) || isKnown(folder)))
        continue;
      const whole = isAbsolute(named) ? named : `${folder}${sep}${named}`;
      // An argument that names nothing on disk is seldom a path.
      if (use !== "change" && !(await lstatIfThere(whole).catch(() => undefined))) continue;
      for (const name of await namesOf(roots, whole, true).catch(() => [])) {
        read.add(name);
        if (use !== "read") changed.add(name);
      }
    }
    return { read: [...read], changed: [...changed] };
  };
}

/** `git show HEAD:.env` names `.env`. */
const readingsOf = (word: string, use: PathUse["use"]): string[] =>
  use === "read" && word.includes(":") ? [word, word.slice(word.lastIndexOf(":") + 1)] : [word];
