import { link, rename, unlink } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { cleanPath } from "../../../base/paths/spelling.js";
import { fileToolSpecs, type MoveArgs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { dotfileCaution } from "./caution.js";
import type { MadeChange } from "./change-log.js";
import { commit } from "./commit.js";
import { listDeletions } from "./deletion-list.js";
import { listParts } from "./diff-preview.js";
import { digestOf, entryAt, NOTHING, type PathEntry } from "./entries.js";
import { checkPreviewed, type FileAccess } from "./file-access.js";
import { changesToApprove } from "./file-changes.js";
import { counted, errorCode, explained, invalid, refusal, showLocation, showPath } from "./refusals.js";
import { below, type Location } from "./roots.js";
import { folderContents } from "./rule-support.js";

/** A move that is worked out in full, but not made. */
interface Plan {
  from: Location;
  to: Location;
  /** What is moved, each folder before its contents. */
  sources: PathEntry[];
  /** Every arrival, and then every departure. */
  changes: MadeChange[];
  digest: string;
}

export function moveTool(files: FileAccess): Tool<MoveArgs> {
  const { roots } = files;
  const planned = <Result>(args: MoveArgs, context: ToolContext, task: (plan: Plan) => Promise<Result>) =>
    files.holdAll(
      async () => [await files.locateEntry(args.from, "moved"), await files.locateEntry(args.to, "replaced")] as const,
      context,
      async ([from, to]) => task(await plan(files, from, withTypedCase(files, from, to, args.to), args, context)),
    );

  return defineTool<MoveArgs>({
    ...fileToolSpecs.move,
    guarded: true,
    prepare: (args, context) =>
      planned(args, context, async (move) => {
        const { from, to, sources, changes, digest } = move;
        const [dotted] = sources.find(([real]) => basename(real).startsWith(".")) ?? [];
        const shown = (real: string): string => showPath(roots.nameOf(real));
        const parts = changes.flatMap(({ real, source }) =>
          source ? { line: `Moved ${shown(source[0])} to ${shown(real)}\n` } : [],
        );
        return {
          ...folderContents(roots, sources, to.real),
          summary: `Move ${describe(move)}`,
          preview: await listParts(parts),
          changes: await changesToApprove(roots, changes),
          digest,
          caution:
            dotfileCaution(roots, from) ??
            dotfileCaution(roots, to) ??
            (dotted && dotfileCaution(roots, { ...from, real: dotted })),
        };
      }),
    run: (args, context) =>
      planned(args, context, async (move) => {
        checkPreviewed({ name: move.from.name, digest: move.digest }, context);
        await commit(files, move.changes, context, () => renamed(files, move));
        return `Moved ${describe(move)}.`;
      }),
  });
}

/** Where letter case is ignored, `Readme.md` leads to `README.md`. The name that was typed is the one to give it. */
function withTypedCase({ roots }: FileAccess, from: Location, to: Location, typed: string): Location {
  const real = join(dirname(to.real), basename(cleanPath(typed)));
  const name = roots.nameOf(real);
  return to.real === from.real && onlyCaseDiffers(real, from.real) ? { real, name, alias: name } : to;
}

const onlyCaseDiffers = (a: string, b: string): boolean => a !== b && a.toLowerCase() === b.toLowerCase();

async function plan(
  files: FileAccess,
  from: Location,
  to: Location,
  args: MoveArgs,
  context: ToolContext,
): Promise<Plan> {
  const sources = await listDeletions(files, from, true, context, "moved");
  if (to.real === from.real) throw invalid("from and to are the same, so there is nothing to move.");
  if (below([from.real], dirname(to.real))) {
    throw invalid(`${showPath(from.name)} cannot be moved into itself.`);
  }
  const there = await explained(to.name, "created", () => files.entries.lookByExactName(to.real, 0));
  const isFolder = sources[0]?.[1].kind === "folder";
  if (there.kind === "folder" || (!isFolder && cleanPath(args.to).endsWith("/"))) {
    const whole = showPath(join(to.name, basename(from.real)));
    const verb = there.kind === "folder" ? "is" : "names";
    throw refusal("exists", to.name, `${verb} a folder. to is the whole new path, such as ${whole}.`);
  }
  if (there.kind !== "none") throw refusal("exists", to.name, "exists already. To replace it, delete it first.");
  await files.checkCreatable(to);

  const arrivals = sources.map((source): MadeChange => {
    const real = join(to.real, relative(from.real, source[0]));
    return { real, from: NOTHING, to: entryAt(real, source[1]), source };
  });
  const departures = sources.map(([real, entry]) => ({ real, from: entry, to: NOTHING })).reverse();
  const digest = digestOf(to.real, JSON.stringify(sources.map(([real, entry]) => [real, entry.digest])));
  return { from, to, sources, changes: [...arrivals, ...departures], digest };
}

/**
 * Moves by one rename, which keeps times, links and attributes. Resolves to false where each entry must be copied: to
 * another file system, or with an editor's buffers, which a rename would leave behind.
 */
async function renamed(files: FileAccess, { from, to, sources }: Plan): Promise<boolean> {
  const canCopy = sources.every(([, { kind }]) => kind !== "opaque") && !onlyCaseDiffers(from.real, to.real);
  if (files.hasBuffers && canCopy) return false;
  return explained(from.name, "moved", async () => {
    try {
      await renameUnlessTaken(from.real, to.real, sources[0]?.[1].kind === "file");
      return true;
    } catch (thrown) {
      if (errorCode(thrown) === "EXDEV" && canCopy) return false;
      throw thrown;
    }
  });
}

/** A rename replaces a file that has turned up meanwhile, and a hard link refuses to. Not every file system has those. */
async function renameUnlessTaken(from: string, to: string, isFile: boolean): Promise<void> {
  if (!isFile || onlyCaseDiffers(from, to)) return rename(from, to);
  try {
    await link(from, to);
  } catch (thrown) {
    if (errorCode(thrown) === "EEXIST") throw thrown;
    return rename(from, to);
  }
  await unlink(from).catch((thrown) => unlink(to).then(() => Promise.reject(thrown)));
}

function describe({ from, to, sources }: Plan): string {
  const kind = sources[0]?.[1].kind;
  const count = counted(sources.filter(([, entry]) => entry.kind !== "folder").length, "file");
  const what = kind === "folder" ? `the folder ${showLocation(from)}, with ${count},` : showLocation(from);
  return `${kind === "link" ? "the link " : ""}${what} to ${showLocation(to)}`;
}
