import { defineTool } from "../../../base/define-tool.js";
import { fileToolSpecs, type GrepArgs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { lstatIfThere } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { gitNote, IGNORED_NOTE, type Note, namesNote, Rows, showFound, UNREADABLE_NOTE } from "./found.js";
import { type Findings, SIZE_FLAG, searchFolder } from "./grep-folder.js";
import { type Hit, isContext, searchTexts } from "./grep-text.js";
import { withPlainEnds } from "./lines.js";
import { type Scope, scopeOf, wholeFolder } from "./path-pattern.js";
import { explained, showPath } from "./refusals.js";
import type { Location } from "./roots.js";
import { HIDDEN_NOTE, withoutHidden } from "./rule-support.js";
import { linksNote } from "./skipped-links.js";
import { decodeText } from "./text-encoding.js";
import { planWalk, skippedBy, type Walk, walkFiles } from "./walk.js";

const DEFAULT_RESULTS = 100;

/** More results than fit on any page. */
const MAX_RESULTS = 15_000;

const GUESSED = "Not UTF-8, so searched in a guessed encoding";
const UNDECODED = "Too large or too many to decode, so matches may be missing or cut off in";

/** The hits of a search, each under the path to show, and what the model should know of their limits. */
interface Result {
  hits: Hit[];
  stopped?: boolean;
  notes: Note[];
}

export function grepTool(files: FileAccess): Tool<GrepArgs> {
  return defineTool<GrepArgs>({
    ...fileToolSpecs.grep,
    guarded: true,
    async run(args, context) {
      const { path = ".", output_mode = "content" } = args;
      const limit = Math.min(args.limit ?? DEFAULT_RESULTS, MAX_RESULTS);
      const target = await files.locate(path);
      const isFolder = (await explained(target.name, "read", () => lstatIfThere(target.real)))?.isDirectory();
      const query = { ...args, limit };
      const { hits, stopped, notes } = await (isFolder
        ? grepFolder(files, target, query, context)
        : grepFile(files, query, context));
      const rows = new Rows(limit);
      for (const hit of hits) {
        const row = output_mode === "files" ? hit.path : `${hit.path}${isContext(hit) ? "-" : ":"}${hit.rest}`;
        if (!rows.add(row, !isContext(hit))) break;
      }
      const results = `${rows.count} ${output_mode === "content" ? "matches" : "files"}`;
      const more = rows.capped || stopped;
      const none = hits.length === 0 && !more;
      return rows.text(
        more && `Output stops after the first ${results}, and there is more. Narrow the pattern, path or glob.`,
        none && "No matches.",
        none && syntaxNote(args),
        ...notes,
      );
    },
  });
}

type Query = GrepArgs & { limit: number };

/** Names the cause where a pattern looks like GNU grep's, or like code with its parentheses left unescaped. */
function syntaxNote({ pattern, literal }: GrepArgs): Note {
  if (literal) return false;
  if (/\w\\\|\w/.test(pattern)) return "A backslash makes | plain text: for alternatives, write a|b.";
  return /(?<!\\)\w\([\w ,"']*\)(?![*+?{])/.test(pattern) && "Parentheses only group. To find them, set literal.";
}

const needsEncoding = ({ pattern }: GrepArgs): boolean => /[^\t -~]|\\[xupP]/.test(pattern);

/** A single file is searched as `read` shows it: decoded, and from the editor's buffer if there is one. */
async function grepFile(files: FileAccess, query: Query, context: ToolContext): Promise<Result> {
  const { path, text, encoding } = await files.hold(query.path ?? ".", context, async ({ name, bytes }) => ({
    path: showPath(name),
    ...(await decodeText(name, bytes)),
  }));
  const where = { program: files.findRipgrep, folder: files.roots.main, signal: context.signal };
  const hits = await searchTexts([{ path, text: withPlainEnds(text) }], query, query.limit + 1, where);
  return { hits, notes: [hits.length === 0 && needsEncoding(query) && encoding.note] };
}

async function grepFolder(
  files: FileAccess,
  folder: Location,
  query: Query,
  { signal, prepared }: ToolContext,
): Promise<Result> {
  const { glob, path, include_ignored = false } = query;
  const wanted = glob
    ? await scopeOf(files, { argument: "glob", glob, folder, pathGiven: Boolean(path) })
    : wholeFolder(folder);
  const scope = withoutHidden(wanted, prepared) ?? wanted;
  const walk = await planWalk(files, scope.folder.real, include_ignored, signal);
  const findings = await searchFolder(walk, scope.matching, query, query.limit);
  const show = (found: string) => showFound(scope.folder, found);
  const none = findings.hits.length === 0 && !findings.stopped;
  return {
    hits: findings.hits.map((hit) => ({ ...hit, path: show(hit.path) })),
    stopped: findings.stopped,
    notes: [
      scope.note,
      // Whether a hidden file matched must not show, so the note does not depend on that.
      scope !== wanted && HIDDEN_NOTE,
      namesNote(UNDECODED, findings.undecoded.map(show)),
      ...(none ? await whyNone(files, scope, walk, query, findings) : []),
      findings.unreadable && UNREADABLE_NOTE,
      files.hasBuffers && "A folder is searched on disk. To search a file's unsaved changes, give it as path.",
    ],
  };
}

/** Says what a search that found nothing has left out. */
async function whyNone(files: FileAccess, scope: Scope, walk: Walk, query: Query, findings: Findings): Promise<Note[]> {
  const named = (what: string, paths: string[]) =>
    namesNote(
      what,
      paths.map((path) => showFound(scope.folder, path)),
    );
  const { ignored, large } = await skippedBy(walk, [SIZE_FLAG]);
  const wanted = (paths: string[]) => scope.matching(paths.map((path) => ({ path }))).map(({ path }) => path);
  let anyFile = !query.glob || wanted(walk.tracked).length > 0;
  if (!anyFile) {
    await walkFiles(walk, ["--files"], (batch) => {
      anyFile = scope.matching(batch).length > 0;
      return !anyFile;
    });
  }
  return [
    !anyFile && "No file matches glob.",
    gitNote(query.glob),
    named("Not searched, as binary or in an unsupported encoding", findings.notText),
    needsEncoding(query) && named(GUESSED, findings.guessed),
    named("Over 50 MB, so searched only as UTF-8 text", wanted(large)),
    await linksNote(files.roots, scope, walk, ignored, Boolean(query.glob)),
    !query.include_ignored && IGNORED_NOTE,
  ];
}
