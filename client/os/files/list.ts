import type { Dirent } from "node:fs";
import { opendir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type ListArgs } from "../../../protocol/builtin/files.js";
import type { Tool } from "../../../protocol/tool.js";
import type { FileAccess } from "./file-access.js";
import { Rows } from "./found.js";
import { explained, showPath } from "./refusals.js";
import { ignoreFlags, ripgrep } from "./ripgrep.js";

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
      if (!include_ignored) await dropIgnored(kept, real, await ignoreFlags(files.roots, real), signal);

      const rows = new Rows(limit);
      for (const entry of kept.values()) if (!rows.add(await describe(real, entry))) break;
      const total = `${kept.size}${all.length === MAX_ENTRIES ? " or more" : ""}`;
      return rows.text(
        all.length === 0 && "The folder is empty.",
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

/**
 * Removes the entries that git ignores. ripgrep lists neither folders nor symlinks, but its debug log names every entry
 * that it skips.
 */
async function dropIgnored(entries: Map<string, Dirent>, folder: string, flags: string[], signal: AbortSignal) {
  await ripgrep({ folder, flags: ["--files", "--max-depth=1", ...flags], log: true, signal }, (log) => {
    const end = log.lastIndexOf("\n") + 1;
    const lines = log.toString("utf8", 0, end);
    for (const [, name = ""] of lines.matchAll(/: ignoring \.[\\/](.+?): Ignore\(IgnoreMatch\(/g)) entries.delete(name);
    return log.subarray(end);
  });
}

async function describe(folder: string, entry: Dirent): Promise<string> {
  const name = showPath(entry.name);
  if (entry.isDirectory()) return `${name}/`;
  return entry.isSymbolicLink()
    ? `${name} -> ${showPath(await readlink(join(folder, entry.name)).catch(() => "?"))}`
    : name;
}
