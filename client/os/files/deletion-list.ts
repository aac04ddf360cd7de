import { opendir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ToolContext } from "../../../protocol/tool.js";
import { checkFolderWritable } from "./disk.js";
import { type PathEntry, sizeOf } from "./entries.js";
import type { FileAccess } from "./file-access.js";
import { MAX_FILE_BYTES } from "./file-system.js";
import { checkNotCancelled, explained, refusal } from "./refusals.js";
import type { Location } from "./roots.js";

/** The most entries in one deletion. Each is read before an approval, after it, and again when it is removed. */
const MAX_ENTRIES = 20_000;

/**
 * Lists all that deleting or moving `top` would remove, each folder before its contents. Throws if any entry could not be
 * removed.
 */
export async function listDeletions(
  files: FileAccess,
  top: Location,
  recursive: boolean,
  context: ToolContext,
  verb: "deleted" | "moved" = "deleted",
): Promise<PathEntry[]> {
  const found: PathEntry[] = [];
  let room = Math.max(MAX_FILE_BYTES, files.history?.maxBytes ?? 0);
  let known = 1;

  const visit = (real: string, name: string, device?: number): Promise<void> =>
    explained(name, verb, async () => {
      checkNotCancelled(context);
      const entry = await files.entries.look(real, room);
      if (entry.kind === "none") {
        if (real === top.real) throw await files.notFound(top);
        throw refusal("unsupported", name, "has vanished, or its name is not UTF-8. Retry, or use a shell command.");
      }
      found.push([real, entry]);
      room -= sizeOf(entry);
      if (entry.kind !== "folder") return;
      if (device !== undefined && entry.device !== device) {
        throw refusal("unsupported", name, `has another file system mounted on it. Nothing was ${verb}.`);
      }
      const names: string[] = [];
      for await (const inner of await opendir(real)) {
        if (!recursive)
          throw refusal("not_empty", name, "is a folder with things in it. Set recursive to delete them all.");
        if (++known > MAX_ENTRIES) {
          throw refusal("too_large", top.name, `holds over ${MAX_ENTRIES} files and folders. Use a shell command.`);
        }
        names.push(inner.name);
      }
      if (names.length > 0) await checkFolderWritable(real, name);
      for (const inner of names.sort()) await visit(join(real, inner), join(name, inner), entry.device);
    });

  await visit(top.real, top.name);
  if (found[0]?.[1].ownership) await explained(top.name, verb, () => checkFolderWritable(dirname(top.real)));
  return found;
}
