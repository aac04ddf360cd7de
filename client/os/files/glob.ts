import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type GlobArgs } from "../../../protocol/builtin/files.js";
import type { Tool } from "../../../protocol/tool.js";
import type { FileAccess } from "./file-access.js";
import { foundPath, IGNORED_NOTE, Rows, showFound, UNREADABLE_NOTE } from "./found.js";
import { pathFilter } from "./path-pattern.js";
import { ignoreFlags, ripgrep } from "./ripgrep.js";

const DEFAULT_FILES = 200;

export function globTool(files: FileAccess): Tool<GlobArgs> {
  return defineTool<GlobArgs>({
    ...fileToolSpecs.glob,
    guarded: true,
    async run({ pattern, path = ".", limit = DEFAULT_FILES, include_ignored }, { signal }) {
      const matching = pathFilter("pattern", pattern);
      const folder = await files.folder(path);
      const flags = ["--files", ...(await ignoreFlags(files.roots, folder.real, include_ignored))];
      const rows = new Rows(limit);
      const unreadable = await ripgrep({ folder: folder.real, flags, signal }, (output) => {
        const end = output.lastIndexOf(0) + 1;
        const printed = output.toString("utf8", 0, end).split("\0").slice(0, -1);
        const found = matching(printed.map((each) => ({ path: foundPath(each) })));
        return found.every((file) => rows.add(showFound(folder, file.path))) && output.subarray(end);
      });
      return rows.text(
        rows.capped && `Only the first ${rows.count} files are shown, and there are more. Narrow the pattern or path.`,
        rows.count === 0 && "No files match.",
        rows.count === 0 && !include_ignored && IGNORED_NOTE,
        unreadable && UNREADABLE_NOTE,
      );
    },
  });
}
