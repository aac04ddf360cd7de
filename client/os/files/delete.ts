import { basename } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { type DeleteArgs, fileToolSpecs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { dotfileCaution } from "./caution.js";
import { listDeletions } from "./deletion-list.js";
import { MAX_PREVIEW_CHARS, unifiedDiff } from "./diff-preview.js";
import { digestOf, type Entry, type PathEntry } from "./entries.js";
import { checkPreviewed, type FileAccess } from "./file-access.js";
import { withPlainEnds } from "./lines.js";
import { changedSince, counted, showLocation, showPath } from "./refusals.js";
import type { Location, Roots } from "./roots.js";
import { decodeText } from "./text-encoding.js";

/** A deletion that is worked out in full, but not made. */
interface Plan {
  top: Location;
  targets: PathEntry[];
  digest: string;
  /** Whether this conversation created every entry, and nothing else has changed any since. */
  own: boolean;
}

export function deleteTool(files: FileAccess): Tool<DeleteArgs> {
  // Calls that `prepare` found to delete only the conversation's own files. They may run without approval, and so
  // without a digest to check. `run` refuses them if other files have appeared since.
  const passedAsOwn = new WeakSet<DeleteArgs>();

  const planned = <Result>(args: DeleteArgs, context: ToolContext, task: (plan: Plan) => Result | Promise<Result>) =>
    files.holdEntry(args.path, context, async (top) => {
      const targets = await listDeletions(files, top, args.recursive === true, context);
      const digest = digestOf(top.real, JSON.stringify(targets.map(([real, entry]) => [real, entry.digest])));
      return task({ top, targets, digest, own: targets.every((pathEntry) => files.isOwn(pathEntry, context)) });
    });

  return defineTool<DeleteArgs>({
    ...fileToolSpecs.delete,
    guarded: true,
    prepare: (args, context) =>
      planned(args, context, async ({ top, targets, digest, own }) => {
        if (own) passedAsOwn.add(args);
        else passedAsOwn.delete(args);
        const [dotted] = targets.find(([real]) => basename(real).startsWith(".")) ?? [];
        return {
          effect: own ? "write" : "destructive",
          summary: `Delete ${describe(top, targets)}${own ? ", which this conversation created" : ""}`,
          preview: await preview(files.roots, targets),
          digest,
          caution:
            dotfileCaution(files.roots, top) ?? (dotted && dotfileCaution(files.roots, { ...top, real: dotted })),
        };
      }),
    run: (args, context) =>
      planned(args, context, async ({ top, targets, digest, own }) => {
        checkPreviewed({ name: top.name, digest }, context);
        if (passedAsOwn.has(args) && !own) throw changedSince(top.name, "this call began");
        await files.remove(targets.toReversed(), context);
        return `Deleted ${describe(top, targets)}.`;
      }),
  });
}

function describe(top: Location, targets: PathEntry[]): string {
  const [entry, ...inside] = targets.map(([, each]) => each);
  const name = showLocation(top);
  if (entry?.kind === "link") return `the link ${name}, but not its target ${showPath(entry.target)}`;
  if (entry?.kind !== "folder") return name;
  if (inside.length === 0) return `the empty folder ${name}`;
  const folders = inside.filter(({ kind }) => kind === "folder").length;
  const more = folders > 0 ? ` and ${counted(folders, "folder")}` : "";
  return `the folder ${name}, with ${counted(inside.length - folders, "file")}${more}`;
}

/**
 * Lists the entries, with a diff for each text file while there is room. Names get room first, so that one long file
 * cannot hide the others.
 */
async function preview(roots: Roots, targets: PathEntry[]): Promise<string> {
  const parts: { name: string; entry: Entry; line: string }[] = [];
  let room = MAX_PREVIEW_CHARS - 100;
  for (const [real, entry] of targets) {
    const name = roots.nameOf(real);
    const line = `Deleted ${entry.kind === "opaque" ? "file" : entry.kind} ${showPath(name)}\n`;
    if (line.length > room) break;
    room -= line.length;
    parts.push({ name, entry, line });
  }
  let shown = "";
  for (const { name, entry, line } of parts) {
    const diff = entry.kind === "file" && entry.bytes.length <= room ? await removalDiff(name, entry.bytes) : undefined;
    const part = diff && diff.length <= room ? diff : line;
    room -= part.length - line.length;
    shown += part;
  }
  const rest = targets.length - parts.length;
  return shown + (rest > 0 ? `@@ ${rest} more are not shown @@\n` : "");
}

async function removalDiff(name: string, bytes: Uint8Array): Promise<string | undefined> {
  try {
    return unifiedDiff(name, withPlainEnds((await decodeText(name, bytes)).text), undefined);
  } catch {
    // The file is not text, so only its name is shown.
    return undefined;
  }
}
