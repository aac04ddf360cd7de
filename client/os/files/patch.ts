import { basename } from "node:path";
import { defineTool } from "../../../base/define-tool.js";
import { type FilePatch, PatchError } from "../../../base/patch/file-patch.js";
import { parsePatch } from "../../../base/patch/parse.js";
import { cleanPath } from "../../../base/paths/spelling.js";
import { fileToolSpecs, type PatchArgs } from "../../../protocol/builtin/files.js";
import type { Tool, ToolContext } from "../../../protocol/tool.js";
import { dotfileCaution } from "./caution.js";
import { commit } from "./commit.js";
import { entryDiff, listParts, type PreviewPart } from "./diff-preview.js";
import { digestOf, NOTHING } from "./entries.js";
import { checkPreviewed, type FileAccess } from "./file-access.js";
import { changesToApprove } from "./file-changes.js";
import { changesOf, type Draft, isChanged, type LocatedPatch, PatchPlan } from "./patch-plan.js";
import { changedSince, counted, invalid, showLocation, showPath } from "./refusals.js";

/** A patch that is worked out in full, but not applied. */
interface Planned {
  /** The paths that change. */
  drafts: Draft[];
  destroys: boolean;
  digest: string;
}

const PATCHED = "A file of this patch";

export function patchTool(files: FileAccess): Tool<PatchArgs> {
  const { roots } = files;

  function planned<Result>(args: PatchArgs, context: ToolContext, task: (patch: Planned) => Promise<Result>) {
    const given = parse(args.patch);
    let parts: LocatedPatch[] = [];
    const locate = async () => {
      parts = [];
      for (const part of given) parts.push(await locatePart(files, part));
      return parts.flatMap(({ from, to }) => [from ?? [], to ?? []].flat());
    };
    return files.holdAll(locate, context, async () => {
      const plan = new PatchPlan(files, context);
      for (const part of parts) await plan.add(part);
      const drafts = plan.drafts.filter(isChanged);
      if (drafts.length === 0) {
        throw invalid(
          "The patch changes nothing. Mark lines with - and +. Line ends are kept: convert them in a shell.",
        );
      }
      await plan.check();
      const digest = digestOf("", JSON.stringify(plan.drafts.map(({ real, from }) => [real, from.digest])));
      return task({ drafts, destroys: plan.destroys, digest });
    });
  }

  return defineTool<PatchArgs>({
    ...fileToolSpecs.patch,
    guarded: true,
    prepare: (args, context) =>
      planned(args, context, async ({ drafts, destroys, digest }) => {
        const parts = describe(files, drafts);
        return {
          effect: destroys ? "destructive" : "write",
          summary: `Patch ${counted(parts.length, "file")}: ${parts.map(({ line }) => line.trimEnd()).join("; ")}`,
          preview: await listParts(parts),
          changes: await changesToApprove(roots, drafts),
          digest,
          caution: drafts.map(({ location }) => dotfileCaution(roots, location)).find(Boolean),
        };
      }),
    run: (args, context) =>
      planned(args, context, async ({ drafts, destroys, digest }) => {
        checkPreviewed({ name: PATCHED, digest }, context);
        // A patch that deleted only the conversation's own files may have passed without an approval, and so a digest.
        if (destroys && context.prepared?.effect === "write") throw changedSince(PATCHED, "this call began");
        await commit(files, changesOf(drafts), context);
        return describe(files, drafts)
          .map(({ line }) => line)
          .join("")
          .trimEnd();
      }),
  });
}

function parse(patch: string): FilePatch[] {
  try {
    return parsePatch(patch);
  } catch (thrown) {
    throw thrown instanceof PatchError ? invalid(`${thrown.message} No file was changed.`) : thrown;
  }
}

/** As with `edit`, a change goes through a symlink. As with `delete`, a symlink is itself what is deleted or moved. */
async function locatePart(files: FileAccess, { from, to, ...rest }: FilePatch): Promise<LocatedPatch> {
  if (to !== undefined && cleanPath(to).endsWith("/")) {
    throw invalid(`${showPath(to)} names a folder. Name a file: its folders are made as needed.`);
  }
  if (from === undefined) return { ...rest, to: await files.locateEntry(to ?? "", "replaced") };
  if (to === undefined) return { ...rest, from: await files.locateEntry(from, "deleted") };
  const source = await (from === to || rest.copy ? files.locate(from) : files.locateEntry(from, "moved"));
  const target = from === to ? source : await files.locateEntry(to, "replaced");
  if (target.real === source.real && basename(cleanPath(from)) !== basename(cleanPath(to))) {
    throw invalid(`${showPath(from)} and ${showPath(to)} are one file here. To change a name's letter case, use move.`);
  }
  return { ...rest, from: source, to: target };
}

/** One part for each file. A file that is moved has one part for both of its paths. */
function describe({ roots }: FileAccess, drafts: Draft[]): PreviewPart[] {
  const removed = new Set(drafts.filter(({ to }) => to.kind === "none").map(({ real }) => real));
  const sources = new Set(drafts.filter(({ from }) => from.kind === "none").map(({ source }) => source?.[0]));
  return drafts.flatMap(({ real, location, from, to, source, executable }): PreviewPart[] => {
    if (removed.has(real) && sources.has(real)) return [];
    const [oldReal, old] = from.kind === "none" ? (source ?? [real, NOTHING]) : [real, from];
    const oldName = roots.nameOf(oldReal);
    const carried = `${removed.has(oldReal) ? "Moved" : "Copied"} ${showPath(oldName)} to`;
    const verb =
      oldReal !== real ? carried : to.kind === "none" ? "Deleted" : old.kind === "none" ? "Created" : "Changed";
    const mode = executable === undefined ? "" : `, and made it ${executable ? "" : "not "}executable`;
    const line = `${verb} ${showLocation(location)}${mode}\n`;
    const diff = async (room: number) => {
      const lines = await entryDiff(location.name, old, to, room, oldName);
      // A diff shows neither a mode, nor whether the old path stays.
      return lines && (mode || oldReal !== real ? line + lines : lines);
    };
    return [{ line, diff }];
  });
}
