import { opendir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { nearest } from "../../../base/nearest.js";
import { checkFunction, checkKeys } from "../../../base/options.js";
import { cleanPath } from "../../../base/paths/spelling.js";
import type { ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { checkFolderWritable, diskFileSystem } from "./disk.js";
import { digestOf, Entries, FOLDER, fileEntry, lstatIfThere, NOTHING, type PathEntry } from "./entries.js";
import { withFileLock } from "./file-lock.js";
import { type FileSystem, MAX_FILE_BYTES } from "./file-system.js";
import type { ChangeLogger, History } from "./history.js";
import {
  changedSince,
  counted,
  explained,
  explainFailure,
  invalid,
  isMissing,
  refusal,
  showPath,
  tooLarge,
} from "./refusals.js";
import type { Location, Roots } from "./roots.js";
import { type SavedDigests, SeenFiles } from "./seen-files.js";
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
  readonly #seen: SeenFiles;
  /**
   * The files that each conversation created, as it last wrote them. After any other change a file no longer counts as
   * its own.
   */
  readonly #own: SeenFiles;
  readonly #system: FileSystem;

  constructor(
    readonly roots: Roots,
    fileSystem: Partial<FileSystem> = {},
    readonly history?: History,
    savedDigests?: SavedDigests,
  ) {
    this.#seen = new SeenFiles("read", savedDigests);
    this.#own = new SeenFiles("own", savedDigests);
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
    const locate = () => this.locate(path);
    return locked(locate, context, async (location) => {
      const bytes = await this.#load(location);
      if (bytes) return task({ ...location, bytes, digest: digestOf(location.real, bytes) });
      return task({ ...location, bytes, digest: `none ${digestOf(location.real, "")}` });
    });
  }

  /** Holds the lock on an entry to delete, and on all that is inside it. */
  holdEntry<Result>(path: string, context: ToolContext, task: Task<Location, Result>): Promise<Result> {
    const locate = async () => {
      const location = await this.roots.locateEntry(await meantPath(this.roots, path));
      if (![".", ".."].includes(basename(cleanPath(path)))) return location;
      throw invalid(`${showPath(path)} ends in a dot. Give the folder's own name.`);
    };
    return locked(locate, context, task);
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
    this.#seen.remember(context, file.real, file.digest);
  }

  /** Whether this conversation created the entry, and nothing else has changed it. */
  isOwn([real, entry]: PathEntry, context: ToolContext): boolean {
    return this.#own.digestOf(context, real) === entry.digest;
  }

  /** Refuses unless the file can be written and is the version that the model, and any approver, last saw. */
  async checkChangeable(file: HeldFile, context: ToolContext): Promise<void> {
    checkPreviewed(file, context);
    await explained(file.name, "changed", () => this.#system.checkWritable(file.real));
    const seen = this.#seen.digestOf(context, file.real);
    if (seen === undefined) throw refusal("not_read", file.name, "has not been read yet. Read it first, then retry.");
    if (seen !== file.digest) throw changedSince(file.name, "you last read it");
  }

  /** Refuses unless a file can be created at the path, and any approver was shown that no file is there. */
  async checkCreatable(missing: MissingFile, context: ToolContext): Promise<void> {
    checkPreviewed(missing, context);
    await explained(missing.name, "created", async () => {
      const [outermost = missing.real] = await missingFolders(missing.real);
      const folder = dirname(outermost);
      if (!this.roots.contains(folder)) throw refusal("not_found", outermost, "is a root, and no longer exists.");
      await checkFolderWritable(folder, this.roots.nameOf(folder));
      await this.#system.checkWritable(missing.real);
    });
  }

  /** Writes the file's new contents, which the conversation then counts as having seen. */
  async save(file: HeldFile, bytes: Uint8Array, context: ToolContext): Promise<void> {
    checkNotCancelled(context);
    await explained(file.name, "changed", () => this.#system.writeFile(file.real, bytes, file.bytes));
    const before = { kind: "file", bytes: file.bytes, digest: file.digest } as const;
    this.#changeLogger(context)(file.real, before, fileEntry(file.real, bytes));
  }

  /** Creates the file and its missing folders. On failure, the new folders are removed again. */
  async create({ real, name }: MissingFile, bytes: Uint8Array, context: ToolContext): Promise<void> {
    checkNotCancelled(context);
    const made: string[] = [];
    try {
      for (const folder of await missingFolders(real)) if (await this.entries.makeFolder(folder)) made.push(folder);
      await this.#system.writeFile(real, bytes, undefined);
    } catch (thrown) {
      // A folder stays if another call has put a file in it meanwhile.
      for (const folder of made.reverse()) await this.entries.change(folder, FOLDER, NOTHING).catch(() => {});
      throw explainFailure(thrown, name, "created");
    }
    const logChange = this.#changeLogger(context);
    for (const folder of made) logChange(folder, NOTHING, FOLDER);
    logChange(real, NOTHING, fileEntry(real, bytes));
  }

  /** Removes the entries in order. Cancelling is ignored once removal has begun, so as not to leave half a folder. */
  async remove(targets: PathEntry[], context: ToolContext): Promise<void> {
    checkNotCancelled(context);
    const logChange = this.#changeLogger(context);
    for (const [index, [real, entry]] of targets.entries()) {
      try {
        await this.entries.change(real, entry, NOTHING);
      } catch (thrown) {
        const failure = explainFailure(thrown, this.roots.nameOf(real), "deleted");
        if (index === 0) throw failure;
        const done = `${counted(index, "item")} of ${targets.length} had been deleted by then.`;
        throw new ToolError(`${failure.message} ${done}`, { category: failure.details.category });
      }
      logChange(real, entry, NOTHING);
    }
  }

  #changeLogger(context: ToolContext): ChangeLogger {
    const addToHistory = this.history?.changeLogger(context);
    return (real, before, after) => {
      addToHistory?.(real, before, after);
      if (after.kind === "file") this.#seen.remember(context, real, after.digest);
      const own = after.kind !== "none" && (before.kind === "none" || this.isOwn([real, before], context));
      if (own) this.#own.remember(context, real, after.digest);
      else this.#own.forget(context, real);
    };
  }

  async #load({ real, name }: Location): Promise<Uint8Array | undefined> {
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

async function locked<Result>(
  locate: () => Promise<Location>,
  context: ToolContext,
  task: Task<Location, Result>,
): Promise<Result> {
  const location = await locate();
  return withFileLock([location.real], async () => {
    checkNotCancelled(context);
    // While this call waited for the lock, an undo may have restored a symlink that changes where the path leads.
    if ((await locate()).real !== location.real) throw changedSince(location.alias, "this call began");
    return task(location);
  });
}

/** The folders around `real` that do not exist, the outermost first. */
async function missingFolders(real: string): Promise<string[]> {
  const folder = dirname(real);
  return folder === real || (await lstatIfThere(folder)) ? [] : [...(await missingFolders(folder)), folder];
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

export function checkNotCancelled({ signal }: ToolContext): void {
  if (signal.aborted) throw new ToolError("Cancelled before anything was changed.", { code: "cancelled", ran: "no" });
}
