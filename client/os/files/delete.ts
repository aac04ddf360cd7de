import { basename } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { type DeleteArgs, fileToolSpecs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { dotfileCaution } from "./caution.js";
import { listDeletions } from "./deletion-list.js";
import { entryDiff, listParts, type PreviewPart } from "./diff-preview.js";
import { digestOf, NOTHING, type PathEntry } from "./entries.js";
import { checkPreviewed, type FileAccess } from "./file-access.js";
import { changesToApprove } from "./file-changes.js";
import { changedSince, counted, showLocation, showPath } from "./refusals.js";
import type { Location, Roots } from "./roots.js";
import { folderContents } from "./rule-support.js";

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
    files.holdAll(
      async () => [await files.locateEntry(args.path, "deleted")] as const,
      context,
      async ([top]) => {
        const targets = await listDeletions(files, top, args.recursive === true, context);
        const digest = digestOf(top.real, JSON.stringify(targets.map(([real, entry]) => [real, entry.digest])));
        return task({ top, targets, digest, own: targets.every((pathEntry) => files.log.isOwn(pathEntry, context)) });
      },
    );

  return defineTool<DeleteArgs>({
    ...fileToolSpecs.delete,
    guarded: true,
    prepare: (args, context) =>
      planned(args, context, async ({ top, targets, digest, own }) => {
        if (own) passedAsOwn.add(args);
        else passedAsOwn.delete(args);
        const [dotted] = targets.find(([real]) => basename(real).startsWith(".")) ?? [];
        return {
          ...folderContents(files.roots, targets),
          effect: own ? "write" : "destructive",
          summary: `Delete ${describe(top, targets)}${own ? ", which this conversation created" : ""}`,
          preview: await preview(files.roots, targets),
          changes: await changesToApprove(
            files.roots,
            targets.map(([real, from]) => ({ real, from, to: NOTHING })),
          ),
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

function preview(roots: Roots, targets: PathEntry[]): Promise<string> {
  const parts = targets.map(([real, entry]): PreviewPart => {
    const name = roots.nameOf(real);
    const line = `Deleted ${entry.kind === "opaque" ? "file" : entry.kind} ${showPath(name)}\n`;
    return { line, diff: (room) => entryDiff(name, entry, NOTHING, room) };
  });
  return listParts(parts);
}
