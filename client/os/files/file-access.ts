import { opendir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { nearest } from "../../../base/nearest.js";
import { checkFunction, checkKeys } from "../../../base/options.js";
import { cleanPath } from "../../../base/paths/spelling.js";
import type { ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { ChangeLog } from "./change-log.js";
import { checkFolderWritable, diskFileSystem } from "./disk.js";
import { digestOf, Entries, fileEntry, lstatIfThere, missingFolders, NOTHING, type PathEntry } from "./entries.js";
import { withFileLock } from "./file-lock.js";
import { type FileSystem, MAX_FILE_BYTES } from "./file-system.js";
import type { History } from "./history.js";
import {
  changedSince,
  checkNotCancelled,
  counted,
  explained,
  explainFailure,
  invalid,
  isMissing,
  refusal,
  showPath,
  tooLarge,
} from "./refusals.js";
import { ripgrepFinder } from "./ripgrep-program.js";
import type { Location, Roots } from "./roots.js";
import type { SavedDigests } from "./seen-files.js";
import type { Step } from "./steps.js";
import { meantPath } from "./typed-path.js";

/** A file's current contents, valid only while its lock is held. */
export interface HeldFile extends Location {
  bytes: Uint8Array;
  /** A hash of the real path and the contents, so that a symlink that is pointed elsewhere counts as a change. */
  digest: string;
}

/** A path at which there is no file, valid only while its lock is held. */
export interface MissingFile extends Location {
  bytes: undefined;
  digest: string;
}

type Task<Held, Result> = (held: Held) => Result | Promise<Result>;

/** How many entries of a folder are searched for a name like that of a missing file. */
const MAX_NEIGHBOURS = 2000;

/**
 * How every file tool reaches a file: confined to the roots, under the file's lock, and changing only what the model
 * has read.
 */
export class FileAccess {
  readonly entries: Entries;
  /** Whether `readFile` may give something other than what is on disk. */
  readonly hasBuffers: boolean;
  readonly log: ChangeLog;
  readonly #system: FileSystem;

  constructor(
    readonly roots: Roots,
    fileSystem: Partial<FileSystem> = {},
    readonly history?: History,
    savedDigests?: SavedDigests,
    readonly findRipgrep = ripgrepFinder(undefined),
  ) {
    this.log = new ChangeLog(history, savedDigests);
    this.#system = overDisk(fileSystem);
    this.entries = new Entries(this.#system);
    this.hasBuffers = fileSystem.readFile !== undefined && fileSystem.readFile !== diskFileSystem.readFile;
  }

  /** Where a model's `path` leads. */
  async locate(path: string): Promise<Location> {
    return this.roots.locate(await meantPath(this.roots, path));
  }

  /** Loads the file at a model's `path`, and holds its lock until `task` ends. */
  hold<Result>(path: string, context: ToolContext, task: Task<HeldFile, Result>): Promise<Result> {
    return this.holdOrMissing(path, context, async (file) => {
      if (!file.bytes) throw await this.notFound(file);
      return task(file);
    });
  }

  /** Like `hold`, for a path at which there need be no file yet. */
  holdOrMissing<Result>(
    path: string,
    context: ToolContext,
    task: Task<HeldFile | MissingFile, Result>,
  ): Promise<Result> {
    const locate = async () => [await this.locate(path)] as const;
    return this.holdAll(locate, context, async ([location]) => {
      const bytes = await this.load(location);
      if (bytes) return task({ ...location, bytes, digest: digestOf(location.real, bytes) });
      return task({ ...location, bytes, digest: `none ${digestOf(location.real, "")}` });
    });
  }

  /** Where a model's `path` leads, for an entry to delete, move or make: a symlink at its end is not followed. */
  async locateEntry(path: string, verb: "deleted" | "moved" | "replaced"): Promise<Location> {
    const location = await this.roots.locateEntry(await meantPath(this.roots, path), verb);
    if (![".", ".."].includes(basename(cleanPath(path)))) return location;
    throw invalid(`${showPath(path)} ends in a dot. Give the folder's own name.`);
  }

  /** Holds the locks on the locations, and on all that is inside them, until `task` ends. */
  async holdAll<Locations extends readonly Location[], Result>(
    locate: () => Promise<Locations>,
    context: ToolContext,
    task: Task<Locations, Result>,
  ): Promise<Result> {
    const locations = await locate();
    const reals = locations.map(({ real }) => real);
    return withFileLock(reals, async () => {
      checkNotCancelled(context);
      // While this call waited for the lock, an undo may have restored a symlink that changes where a path leads.
      const moved = (await locate()).find(({ real }, index) => real !== reals[index]);
      if (moved) throw changedSince(moved.alias, "this call began");
      return task(locations);
    });
  }

  /** The folder at a model's `path`. */
  async folder(path: string): Promise<Location> {
    const location = await this.locate(path);
    const stats = await explained(location.name, "read", () => lstatIfThere(location.real));
    if (!stats) throw await this.notFound(location);
    if (!stats.isDirectory()) throw refusal("not_a_folder", location.name, "is not a folder. Use read for a file.");
    return location;
  }

  markSeen(file: HeldFile, context: ToolContext): void {
    this.log.seen.remember(context, file.real, file.digest);
  }

  /** Refuses unless the file can be written and is the version that the model, and any approver, last saw. */
  async checkChangeable(file: HeldFile, context: ToolContext): Promise<void> {
    checkPreviewed(file, context);
    await this.checkWritable(file);
    this.checkRead(file, file, context);
  }

  checkWritable({ real, name }: Location): Promise<void> {
    return explained(name, "changed", () => this.#system.checkWritable(real));
  }

  /** Refuses unless the conversation has read this version of the file. */
  checkRead(location: Location, now: { digest: string }, context: ToolContext): void {
    if (this.log.seen.digestOf(context, location.real) === undefined) {
      throw refusal("not_read", location.name, "has not been read yet. Read it first, then retry.");
    }
    this.checkNotStale(location, now, context);
  }

  /** Refuses if the conversation last saw another version of the file. */
  checkNotStale({ real, name }: Location, { digest }: { digest: string }, context: ToolContext): void {
    if ((this.log.seen.digestOf(context, real) ?? digest) !== digest) throw changedSince(name, "you last read it");
  }

  /** Refuses unless a file can be created at the path. */
  async checkCreatable({ real, name }: Location): Promise<void> {
    await explained(name, "created", async () => {
      const [outermost = real] = await missingFolders(real);
      const folder = dirname(outermost);
      if (!this.roots.contains(folder)) throw refusal("not_found", outermost, "is a root, and no longer exists.");
      await checkFolderWritable(folder, this.roots.nameOf(folder));
      await this.#system.checkWritable(real);
    });
  }

  /** Removes the entries in order. Cancelling is ignored once removal has begun, so as not to leave half a folder. */
  async remove(targets: PathEntry[], context: ToolContext): Promise<void> {
    checkNotCancelled(context);
    const log = this.log.writerFor(context);
    for (const [index, [real, entry]] of targets.entries()) {
      try {
        await this.entries.change(real, entry, NOTHING);
      } catch (thrown) {
        const failure = explainFailure(thrown, this.roots.nameOf(real), "deleted");
        if (index === 0) throw failure;
        const done = `${counted(index, "item")} of ${targets.length} had been deleted by then.`;
        throw new ToolError(`${failure.message} ${done}`, { category: failure.details.category });
      }
      await log([{ real, from: entry, to: NOTHING }]);
    }
  }

  /** The contents of a file whose lock is held, or nothing if there is no file. */
  async load({ real, name }: Location): Promise<Uint8Array | undefined> {
    try {
      const bytes = await this.#system.readFile(real);
      if (bytes.length > MAX_FILE_BYTES) throw tooLarge(name, "is", bytes.length);
      return bytes;
    } catch (thrown) {
      if (isMissing(thrown)) return undefined;
      throw explainFailure(thrown, name, "read");
    }
  }

  async notFound({ real, name, alias }: Location): Promise<ToolError> {
    // The folder is checked against the roots again: if a root itself has vanished, its parent must not be listed.
    const names = await this.roots
      .locate(dirname(real))
      .then((folder) => namesIn(folder.real))
      .catch(() => []);
    const near = nearest(basename(real), names).map((other) => showPath(join(dirname(name), other)));
    const hint = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : "Check the path, or list its folder.";
    const problem = alias === name ? "does not exist" : `leads to ${showPath(name)}, which does not exist`;
    return refusal("not_found", alias, `${problem} (looked in ${showPath(dirname(real))}). ${hint}`);
  }
}

/** The step that gives a file these contents, creating it if it is missing. */
export function writeStep({ real, bytes: old, digest }: HeldFile | MissingFile, bytes: Uint8Array): Step {
  return { real, from: old ? { kind: "file", bytes: old, digest } : NOTHING, to: fileEntry(real, bytes) };
}

function overDisk(custom: Partial<FileSystem>): FileSystem {
  const methods = Object.keys(diskFileSystem) as (keyof FileSystem)[];
  checkKeys("osTools: fileSystem", custom, methods);
  for (const method of methods) checkFunction(`osTools: fileSystem.${method}`, custom[method]);
  return {
    readFile: custom.readFile?.bind(custom) ?? diskFileSystem.readFile,
    checkWritable: custom.checkWritable?.bind(custom) ?? diskFileSystem.checkWritable,
    writeFile: custom.writeFile?.bind(custom) ?? diskFileSystem.writeFile,
    deleteFile: custom.deleteFile?.bind(custom) ?? diskFileSystem.deleteFile,
  };
}

async function namesIn(folder: string): Promise<string[]> {
  const names: string[] = [];
  for await (const entry of await opendir(folder)) if (names.push(entry.name) === MAX_NEIGHBOURS) break;
  return names;
}

/** Refuses if the file has changed since an approver was shown its preview. */
export function checkPreviewed({ name, digest }: { name: string; digest: string }, { prepared }: ToolContext): void {
  if (prepared?.digest !== undefined && prepared.digest !== digest)
    throw changedSince(name, "this change was previewed");
}
