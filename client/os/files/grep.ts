import { isUtf8 } from "node:buffer";
import { windows1252toString } from "@exodus/bytes/single-byte.js";
import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type GrepArgs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { isMostlyUtf8 } from "./damaged-utf8.js";
import { lstatIfThere } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { foundPath, IGNORED_NOTE, Rows, showFound, UNREADABLE_NOTE } from "./found.js";
import { withPlainEnds } from "./lines.js";
import { pathFilter } from "./path-pattern.js";
import { explained, invalid, showPath } from "./refusals.js";
import { ignoreFlags, ripgrep, type Search } from "./ripgrep.js";
import { decodeText } from "./text-encoding.js";

const DEFAULT_RESULTS = 100;

/** The columns shown of a matching line: enough to recognise the match. `read` shows more. */
const MAX_COLUMNS = 500;

/** ripgrep prints this warning among its results, where it would be taken for the start of the next path. */
const BINARY_NOTICE = /^.*: WARNING: stopped searching binary file [^\n]*\n/s;

/** A line of ripgrep's output: a path, then a count, `12:a match` or `13-its context`. */
interface Hit {
  path: string;
  rest: string;
}

/** What to search, and how to name what is found there. */
interface Target extends Omit<Search, "signal"> {
  show(path: string): string;
}

export function grepTool(files: FileAccess): Tool<GrepArgs> {
  return defineTool<GrepArgs>({
    ...fileToolSpecs.grep,
    guarded: true,
    async run(args, context) {
      const { glob, output_mode = "content", limit = DEFAULT_RESULTS } = args;
      const matchFlags = flagsFor(args);
      const matching = glob ? pathFilter("glob", glob) : undefined;
      const { show, ...where } = await targetOf(files, args, context);
      const inFolder = where.input === undefined;
      const rows = new Rows(limit);
      const add = ({ path, rest }: Hit): boolean => {
        if (output_mode === "files") return rows.add(show(path));
        const isContext = /^\d+-/.test(rest);
        return rows.add(`${show(path)}${isContext ? "-" : ":"}${rest}`, !isContext);
      };
      const search = { ...where, flags: [...where.flags, ...matchFlags], signal: context.signal };
      const unreadable = await ripgrep(search, (output) => {
        const { hits, left } = readHits(output);
        return (matching && inFolder ? matching(hits) : hits).every(add) && left;
      });
      const results = `${rows.count} ${output_mode === "content" ? "matches" : "files"}`;
      return rows.text(
        rows.capped && `Output stops after the first ${results}, and there is more. Narrow the pattern, path or glob.`,
        rows.count === 0 && !rows.capped && "No matches.",
        rows.count === 0 && inFolder && !args.include_ignored && IGNORED_NOTE,
        unreadable && UNREADABLE_NOTE,
      );
    },
  });
}

function flagsFor({ pattern, literal, ignore_case, context = 0, output_mode = "content" }: GrepArgs): string[] {
  if (/[\0\r\n]/.test(pattern)) throw invalid("pattern cannot hold a line break or a NUL: it is matched line by line.");
  const shape = {
    content: ["--line-number", `--context=${context}`, `--max-columns=${MAX_COLUMNS}`, "--max-columns-preview"],
    files: ["--count", "--max-count=1"],
    count: ["--count"],
  };
  return [
    "--with-filename",
    "--no-heading",
    "--no-context-separator",
    "--crlf",
    ...shape[output_mode],
    ...(literal ? ["--fixed-strings"] : []),
    ...(ignore_case ? ["--ignore-case"] : []),
    `--regexp=${pattern}`,
  ];
}

async function targetOf(
  files: FileAccess,
  { path = ".", include_ignored }: GrepArgs,
  context: ToolContext,
): Promise<Target> {
  const target = await files.roots.locate(path);
  if ((await explained(target.name, "read", () => lstatIfThere(target.real)))?.isDirectory()) {
    const flags = await ignoreFlags(files.roots, target.real, include_ignored);
    return { folder: target.real, flags, show: (found) => showFound(target, found) };
  }
  // A single file is searched as `read` shows it: decoded, and from the editor's buffer if there is one.
  return files.hold(path, context, ({ name, bytes }) => ({
    folder: files.roots.main,
    flags: ["--text"],
    input: withPlainEnds(decodeText(name, bytes).text),
    show: () => showPath(name),
  }));
}

/** Parses the complete hits in `output`. A hit is a path, which may hold line breaks, a NUL, and one line of text. */
function readHits(output: Buffer): { hits: Hit[]; left: Buffer } {
  const hits: Hit[] = [];
  for (let start = 0; ; ) {
    const middle = output.indexOf(0, start);
    const end = middle === -1 ? -1 : output.indexOf("\n", middle);
    if (end === -1) return { hits, left: output.subarray(start) };
    const line = output.subarray(middle + 1, end);
    const text = isUtf8(line) || isMostlyUtf8(line) ? line.toString() : windows1252toString(line);
    const path = foundPath(output.toString("utf8", start, middle).replace(BINARY_NOTICE, ""));
    hits.push({ path, rest: text.replace(/\r$/, "") });
    start = end + 1;
  }
}
