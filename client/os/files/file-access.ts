import { createHash } from "node:crypto";
import { opendir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { nearest } from "../../../protocol/nearest.js";
import { checkKeys } from "../../../protocol/options.js";
import type { ToolContext } from "../../../protocol/tool.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { diskFileSystem } from "./disk.js";
import { withFileLock } from "./file-lock.js";
import { type FileSystem, MAX_FILE_BYTES } from "./file-system.js";
import { changedSince, explainFailure, isMissing, refusal, showPath, tooLarge } from "./refusals.js";
import type { Location, Roots } from "./roots.js";
import { SeenFiles } from "./seen-files.js";

/** A file as it is now. It is valid only while its lock is held. */
export interface HeldFile extends Location {
  bytes: Uint8Array;
  /** Of the real path and the contents, so that a symlink that is pointed elsewhere counts as a change. */
  digest: string;
}

/** Entries of a folder that are searched for a name like a missing one. */
const MAX_NEIGHBOURS = 2000;

/** The one way from a file tool to a file: confined to the roots, under the file's lock, and never blindly. */
export class FileAccess {
  readonly #seen = new SeenFiles();
  readonly #system: FileSystem;

  constructor(
    readonly roots: Roots,
    fileSystem: Partial<FileSystem> = {},
  ) {
    this.#system = overDisk(fileSystem);
  }

  /** Loads the file at a model's `path`, and holds its lock until `task` ends. */
  async hold<Result>(
    path: string,
    context: ToolContext,
    task: (file: HeldFile) => Result | Promise<Result>,
  ): Promise<Result> {
    const location = await this.roots.locate(path);
    return withFileLock(location.real, async () => {
      checkNotCancelled(context);
      const bytes = await this.#load(location);
      return task({ ...location, bytes, digest: digestOf(location.real, bytes) });
    });
  }

  markSeen(file: HeldFile, context: ToolContext): void {
    this.#seen.record(context, file.real, file.digest);
  }

  /** Refuses unless the file can be written and is the version that the model, and any approver, last saw. */
  async checkChangeable(file: HeldFile, context: ToolContext): Promise<void> {
    const previewed = context.prepared?.digest;
    if (previewed !== undefined && previewed !== file.digest)
      throw changedSince(file.name, "this change was previewed");
    await explained(file, () => this.#system.checkWritable(file.real));
    const seen = this.#seen.digestOf(context, file.real);
    if (seen === undefined) throw refusal("not_read", file.name, "has not been read yet. Read it first, then retry.");
    if (seen !== file.digest) throw changedSince(file.name, "you last read it");
  }

  /** Writes the file's new contents, which the conversation then counts as having seen. */
  async save(file: HeldFile, bytes: Uint8Array, context: ToolContext): Promise<void> {
    checkNotCancelled(context);
    await explained(file, () => this.#system.writeFile(file.real, bytes, file.bytes));
    this.#seen.record(context, file.real, digestOf(file.real, bytes));
  }

  async #load(location: Location): Promise<Uint8Array> {
    try {
      const bytes = await this.#system.readFile(location.real);
      if (bytes.length > MAX_FILE_BYTES) throw tooLarge(location.name, "is", bytes.length);
      return bytes;
    } catch (thrown) {
      throw isMissing(thrown) ? await this.#notFound(location) : explainFailure(thrown, location.name, "read");
    }
  }

  async #notFound({ real, name, alias }: Location): Promise<ToolError> {
    // Located afresh, because the folder above a root that has vanished is not ours to list.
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
  const wrong = methods.find((method) => custom[method] !== undefined && typeof custom[method] !== "function");
  if (wrong) throw new TypeError(`osTools: fileSystem.${wrong} must be a function.`);
  return {
    readFile: custom.readFile?.bind(custom) ?? diskFileSystem.readFile,
    checkWritable: custom.checkWritable?.bind(custom) ?? diskFileSystem.checkWritable,
    writeFile: custom.writeFile?.bind(custom) ?? diskFileSystem.writeFile,
  };
}

async function explained(file: Location, change: () => Promise<void>): Promise<void> {
  try {
    await change();
  } catch (thrown) {
    throw explainFailure(thrown, file.name, "changed");
  }
}

async function namesIn(folder: string): Promise<string[]> {
  const names: string[] = [];
  for await (const entry of await opendir(folder)) if (names.push(entry.name) === MAX_NEIGHBOURS) break;
  return names;
}

function digestOf(real: string, bytes: Uint8Array): string {
  return createHash("sha256").update(`${real}\0`).update(bytes).digest("base64url");
}

function checkNotCancelled({ signal }: ToolContext): void {
  if (signal.aborted) throw new ToolError("Cancelled before anything was changed.", { code: "cancelled", ran: "no" });
}
