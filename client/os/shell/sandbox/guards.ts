import { mkdirSync, readlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { entryAt, ifThere } from "./paths.js";

/** The most symlinks that Linux follows in one path. */
const MAX_LINKS = 40;

/** A path whose meaning a command must not change. */
export interface Guarded {
  path: string;
  /** Made empty if it is missing, where that means the same to its reader. Only what exists can be made read-only. */
  ifMissing?: "file" | "folder";
}

/** An entry that no mount can protect. */
export type Watched =
  | { path: string; link: string }
  /** `path` is the first missing name on the way to `absent`. */
  | { path: string; absent: string };

/** What it takes to keep some paths as they are. */
export interface Guards {
  readOnly: string[];
  /** The folders on the way. If one could be renamed, another could take its place. */
  pinned: string[];
  watched: Watched[];
}

/** Follows each path name by name, and notes every step that lies where commands can write. */
export function guardsFor(paths: Guarded[], isWritable: (real: string) => boolean): Guards {
  const readOnly = new Set<string>();
  const pinned = new Set<string>();
  const watched: Watched[] = [];
  for (const { path, ifMissing } of paths) {
    let names = path.split(sep).filter(Boolean);
    let folder: string = sep;
    for (let links = 0; names.length > 0 && links <= MAX_LINKS; ) {
      const [name = "", ...rest] = names;
      const step = join(folder, name);
      const exposed = isWritable(folder) && isWritable(step);
      if (exposed && ifMissing && !entryAt(step)) make(step, rest.length > 0 ? "folder" : ifMissing);
      const entry = entryAt(step);
      const link = entry?.isSymbolicLink() ? ifThere(() => readlinkSync(step)) : undefined;
      if (!entry) {
        if (exposed) watched.push({ path: step, absent: join(step, ...rest) });
        break;
      }
      if (link !== undefined) {
        if (exposed) watched.push({ path: step, link });
        names = resolve(dirname(step), link, ...rest)
          .split(sep)
          .filter(Boolean);
        folder = sep;
        links++;
        continue;
      }
      if (exposed) (rest.length > 0 && entry.isDirectory() ? pinned : readOnly).add(step);
      [folder, names] = [step, rest];
    }
  }
  return { readOnly: [...readOnly], pinned: [...pinned], watched };
}

function make(path: string, kind: "file" | "folder"): void {
  ifThere(() => (kind === "folder" ? mkdirSync(path) : writeFileSync(path, "", { flag: "wx" })));
}
