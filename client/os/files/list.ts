import type { Dirent } from "node:fs";
import { opendir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type ListArgs } from "../../../protocol/builtin/files.js";
import type { Tool } from "../../../protocol/tool.js";
import type { FileAccess } from "./file-access.js";
import { Rows } from "./found.js";
import { explained, showPath } from "./refusals.js";
import { planWalk, skippedBy, type Walk } from "./walk.js";

const DEFAULT_ENTRIES = 500;

/** The most entries read of one folder, since all are held in memory to be sorted. */
const MAX_ENTRIES = 100_000;

export function listTool(files: FileAccess): Tool<ListArgs> {
  return defineTool<ListArgs>({
    ...fileToolSpecs.list,
    guarded: true,
    async run({ path = ".", limit = DEFAULT_ENTRIES, include_ignored }, { signal }) {
      const { real, name } = await files.folder(path);
      const all = await explained(name, "read", () => entriesOf(real));
      const kept = new Map(all.map((entry) => [entry.name, entry]));
      if (!include_ignored) await dropIgnored(kept, await planWalk(files, real, false, signal));

      const rows = new Rows(limit);
      for (const entry of kept.values()) if (!rows.add(await describe(real, entry))) break;
      const total = `${kept.size}${all.length === MAX_ENTRIES ? " or more" : ""}`;
      return rows.text(
        all.length === 0 && "The folder is empty.",
        all.length === MAX_ENTRIES && `Only ${MAX_ENTRIES} of the folder's entries were read.`,
        rows.capped && `Only ${rows.count} of ${total} entries are shown. Use glob to find particular ones.`,
        kept.size < all.length &&
          `Left out as ignored by git: ${all.length - kept.size}. Set include_ignored to see them.`,
      );
    },
  });
}

/** A folder's entries, subfolders first, so that a cut listing still shows where to look further. */
async function entriesOf(folder: string): Promise<Dirent[]> {
  const entries: Dirent[] = [];
  for await (const entry of await opendir(folder)) if (entries.push(entry) === MAX_ENTRIES) break;
  return entries.sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()) || (a.name < b.name ? -1 : 1));
}

/** Removes the entries that git ignores, unless it tracks them or something inside them. */
async function dropIgnored(entries: Map<string, Dirent>, walk: Walk): Promise<void> {
  const { ignored } = await skippedBy(walk, ["--max-depth=1"]);
  const tracked = new Set(walk.tracked.map((path) => path.split("/", 1)[0]));
  for (const name of ignored) if (!tracked.has(name)) entries.delete(name);
}

async function describe(folder: string, entry: Dirent): Promise<string> {
  const name = showPath(entry.name);
  if (entry.isDirectory()) return `${name}/`;
  return entry.isSymbolicLink()
    ? `${name} -> ${showPath(await readlink(join(folder, entry.name)).catch(() => "?"))}`
    : name;
}
