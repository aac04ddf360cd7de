import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type GlobArgs } from "../../../protocol/builtin/files.js";
import type { Tool } from "../../../protocol/tool.js";
import type { FileAccess } from "./file-access.js";
import { gitNote, IGNORED_NOTE, inPathOrder, namesNote, Rows, showFound, UNREADABLE_NOTE } from "./found.js";
import { type Scope, scopeOf } from "./path-pattern.js";
import { linksNote } from "./skipped-links.js";
import { isPlainFile } from "./tracked-files.js";
import { planWalk, skippedBy, type Walk, walkFiles } from "./walk.js";

const DEFAULT_FILES = 200;

export function globTool(files: FileAccess): Tool<GlobArgs> {
  return defineTool<GlobArgs>({
    ...fileToolSpecs.glob,
    guarded: true,
    async run({ pattern, path, limit = DEFAULT_FILES, include_ignored = false }, { signal }) {
      const folder = await files.folder(path ?? ".");
      const scope = await scopeOf(files, { argument: "pattern", glob: pattern, folder, pathGiven: Boolean(path) });
      const walk = await planWalk(files, scope.folder.real, include_ignored, signal);
      const { paths, inOtherCase, unreadable } = await find(scope, walk, limit);
      const show = (found: string) => showFound(scope.folder, found);
      const rows = new Rows(limit);
      for (const found of paths) if (!rows.add(show(found))) break;
      const none = paths.length === 0;
      return rows.text(
        rows.capped && `Only the first ${rows.count} files are shown, and there are more. Narrow the pattern or path.`,
        none && "No files match.",
        scope.note,
        none && namesNote("These differ only in case", inOtherCase.map(show)),
        none && (await linksNote(files.roots, scope, walk, (await skippedBy(walk, [])).ignored, true)),
        none && !scope.note && /(?<!\*\*)\/\*$/.test(pattern) && "For the files in subfolders, end with /**.",
        none && gitNote(pattern),
        none && !include_ignored && IGNORED_NOTE,
        unreadable && UNREADABLE_NOTE,
      );
    },
  });
}

/** The first matching paths in order: more than a result can show, if there are that many. */
async function find({ matching, matchingAnyCase }: Scope, walk: Walk, limit: number) {
  const paths = new Set<string>();
  const inOtherCase: string[] = [];
  const walked = new Rows(limit);
  const unreadable = await walkFiles(walk, ["--files"], (batch) => {
    const hasRoom = matching(batch).every(({ path }) => paths.add(path) && walked.add(path));
    if (paths.size === 0) for (const { path } of matchingAnyCase?.(batch) ?? []) inOtherCase.push(path);
    return hasRoom;
  });
  const tracked = new Rows(limit);
  for (const { path } of inPathOrder(matching(walk.tracked.map((path) => ({ path }))))) {
    if ((await isPlainFile(walk.folder, path)) && paths.add(path) && !tracked.add(path)) break;
  }
  const sorted = inPathOrder([...paths].map((path) => ({ path }))).map(({ path }) => path);
  return { paths: sorted, inOtherCase, unreadable };
}
