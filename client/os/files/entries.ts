import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { chmod, lchown, lstat, mkdir, readlink, realpath, rmdir, symlink, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import { createFile, type Ownership } from "./disk.js";
import { type FileSystem, MAX_FILE_BYTES } from "./file-system.js";
import { errorCode, isMissing } from "./refusals.js";

/** What is at a path. `digest` changes whenever the entry does. */
export type Entry = { digest: string; ownership?: Ownership } & (
  | { kind: "none" }
  | {
      kind: "file";
      bytes: Uint8Array;
      /** The decoded contents, kept for a change to a file that is not UTF-8. */
      text?: string;
      /** Set in a step that changes only this. */
      executable?: boolean;
    }
  | { kind: "folder"; device?: number }
  | { kind: "link"; target: string }
  /** An entry whose contents are not loaded: too large, unreadable, or a pipe, socket or device. */
  | { kind: "opaque" }
);

/** An entry with its real path. */
export type PathEntry = readonly [real: string, entry: Entry];

export const NOTHING: Entry = { kind: "none", digest: "none" };
export const FOLDER: Entry = { kind: "folder", digest: "folder" };

export function fileEntry(real: string, bytes: Uint8Array): Entry {
  return { kind: "file", bytes, digest: digestOf(real, bytes) };
}

/** The same entry at another path, with its mode and owner. */
export function entryAt(real: string, entry: Entry): Entry {
  return entry.kind === "file" ? { ...fileEntry(real, entry.bytes), ownership: entry.ownership } : entry;
}

export function digestOf(real: string, contents: Uint8Array | string): string {
  return createHash("sha256").update(`${real}\0`).update(contents).digest("base64url");
}

export function sizeOf(entry: Entry): number {
  return entry.kind === "file" ? entry.bytes.length + (entry.text?.length ?? 0) : 0;
}

export function lstatIfThere(real: string): Promise<Stats | undefined> {
  return lstat(real).catch((thrown) => (isMissing(thrown) ? undefined : Promise.reject(thrown)));
}

/** The folders around `real` that do not exist, the outermost first. */
export async function missingFolders(real: string): Promise<string[]> {
  const folder = dirname(real);
  return folder === real || (await lstatIfThere(folder)) ? [] : [...(await missingFolders(folder)), folder];
}

/** Reads and changes one path at a time, without following a symlink at that path. The caller holds the lock. */
export class Entries {
  constructor(private readonly system: FileSystem) {}

  /** A file of more than `room` bytes is opaque. */
  async look(real: string, room = MAX_FILE_BYTES): Promise<Entry> {
    const stats = await lstatIfThere(real);
    // An editor's buffer need not be on disk yet.
    if (!stats) return (await this.#file(real)) ?? NOTHING;
    const ownership = { mode: stats.mode, uid: stats.uid, gid: stats.gid };
    if (stats.isDirectory()) return { kind: "folder", digest: FOLDER.digest, ownership, device: stats.dev };
    if (stats.isSymbolicLink()) {
      const target = await readlink(real);
      return { kind: "link", target, digest: `link ${target}`, ownership };
    }
    const file = stats.isFile() && stats.size <= room && (await this.#file(real).catch(() => undefined));
    if (file) return { ...file, ownership };
    return { kind: "opaque", digest: `opaque ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` };
  }

  /** Like `look`, but where letter case is ignored, `a` does not find the file `A`. */
  async lookByExactName(real: string, room?: number): Promise<Entry> {
    const entry = await this.look(real, room);
    const isOnDisk = entry.kind === "opaque" || entry.ownership !== undefined;
    if (!isOnDisk || entry.kind === "link") return entry;
    const onDisk = await realpath(real);
    return onDisk !== real && onDisk.toLowerCase() === real.toLowerCase() ? NOTHING : entry;
  }

  /** Turns `from` into `to`: replaces a file's contents, sets a mode, or creates or removes an entry. */
  async change(real: string, from: Entry, to: Entry): Promise<void> {
    if (from.kind === "file" && to.kind === "file") {
      const onlyMode = to.executable !== undefined && from.digest === to.digest;
      return onlyMode ? setExecutable(real, to.executable === true) : this.system.writeFile(real, to.bytes, from.bytes);
    }
    if (from.kind === "none") return this.#add(real, to);
    if (to.kind === "folder" && to.ownership) return chmod(real, to.ownership.mode & 0o7777);
    // `rmdir` fails unless the folder is empty, so a file that has appeared since the listing is not lost.
    if (from.kind === "folder") return rmdir(real);
    return from.kind === "link" ? unlink(real) : this.system.deleteFile(real);
  }

  /** Resolves to false if the folder exists already, since another call may have made it first. */
  async makeFolder(real: string): Promise<boolean> {
    try {
      await mkdir(real);
      return true;
    } catch (thrown) {
      if (errorCode(thrown) === "EEXIST" && (await lstat(real)).isDirectory()) return false;
      throw thrown;
    }
  }

  async #add(real: string, entry: Entry): Promise<void> {
    const { ownership } = entry;
    if (entry.kind === "file") {
      return ownership ? createFile(real, entry.bytes, ownership) : this.system.writeFile(real, entry.bytes, undefined);
    }
    await (entry.kind === "link" ? symlink(entry.target, real) : mkdir(real, ownership?.mode));
    if (!ownership) return;
    // Only root may change an owner. Restoring the entry matters more than its owner, so a failure is ignored.
    await lchown(real, ownership.uid, ownership.gid).catch(() => {});
    if (entry.kind === "folder") await chmod(real, ownership.mode & 0o7777);
  }

  async #file(real: string): Promise<Entry | undefined> {
    try {
      return fileEntry(real, await this.system.readFile(real));
    } catch (thrown) {
      if (isMissing(thrown)) return undefined;
      throw thrown;
    }
  }
}

/** As git does, this lets whoever may read the file run it. */
async function setExecutable(real: string, executable: boolean): Promise<void> {
  const mode = (await lstatIfThere(real))?.mode;
  if (mode !== undefined) await chmod(real, executable ? (mode & 0o7777) | ((mode & 0o444) >> 2) : mode & 0o7666);
}
