import { randomUUID } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { access, copyFile, link, lstat, open, rename, rm, stat, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type FileSystem, MAX_FILE_BYTES } from "./file-system.js";
import { changedSince, errorCode, isMissing, refusal, tooLarge } from "./refusals.js";

/** The files on disk: the default {@link FileSystem}, on which an editor's own implementation can fall back. */
export const diskFileSystem: Readonly<FileSystem> = { readFile, checkWritable, writeFile, deleteFile: unlink };

export type Ownership = Pick<Stats, "mode" | "uid" | "gid">;

// If the file is swapped for a pipe or a symlink after `lstat`, these flags keep `open` from blocking or following it.
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW | constants.O_NOCTTY;

async function readFile(path: string): Promise<Uint8Array> {
  // The file's type is checked before it is opened, since opening a pipe or a device has side effects.
  checkOrdinary(path, await lstat(path));
  const handle = await open(path, READ_FLAGS);
  try {
    checkOrdinary(path, await handle.stat());
    // The read is capped, since the size from `stat` is no bound: a log grows, and files under /proc claim to be empty.
    const stream = handle.createReadStream({ end: MAX_FILE_BYTES, highWaterMark: 256 * 1024, autoClose: false });
    return Buffer.concat(await stream.toArray());
  } finally {
    await handle.close();
  }
}

function checkOrdinary(path: string, stats: Stats): void {
  if (stats.isDirectory()) throw refusal("not_a_file", path, "is a folder. List it, and name a file inside it.");
  if (!stats.isFile()) throw refusal("not_a_file", path, `is a ${specialKind(stats)}, not an ordinary file.`);
  if (stats.size > MAX_FILE_BYTES) throw tooLarge(path, "is", stats.size);
}

function specialKind(stats: Stats): string {
  if (stats.isFIFO()) return "named pipe";
  if (stats.isSocket()) return "socket";
  return stats.isSymbolicLink() ? "symbolic link" : "device";
}

async function checkWritable(path: string): Promise<void> {
  try {
    await checkReplaceable(path);
  } catch (thrown) {
    // An editor's buffer need not be on disk yet.
    if (!isMissing(thrown)) throw thrown;
  }
}

/**
 * A write renames a new file over the old. This refuses where that would bypass a permission, or lose an owner or a
 * hard link.
 */
async function checkReplaceable(path: string): Promise<Stats> {
  const stats = await lstat(path);
  checkOrdinary(path, stats);
  // The mode is checked by hand, since a rename ignores it and root always passes `access`.
  if ((stats.mode & 0o200) === 0) {
    throw refusal("permission", path, "is read-only. Ask the user before making it writable.");
  }
  await access(path, constants.W_OK);
  const folder = await stat(dirname(path));
  if (isReadOnlyFolder(folder)) {
    throw refusal("permission", path, "is in a read-only folder, so it cannot be replaced safely.");
  }
  await access(dirname(path), constants.W_OK);
  // Writing in place would keep the hard links, but it is not atomic, and the other links may lie outside the roots.
  if (stats.nlink > 1) {
    const problem = `has ${stats.nlink} hard links, which replacing it would break apart.`;
    throw refusal("unsupported", path, `${problem} Ask the user whether all of them should change.`);
  }
  if (!canKeepOwner(stats, folder)) {
    throw refusal("permission", path, "belongs to another user or group, and replacing it would change its owner.");
  }
  return stats;
}

/** On Windows a folder's read-only attribute marks it as customised, as Documents is, and forbids nothing. */
export function isReadOnlyFolder({ mode }: Pick<Stats, "mode">, platform = process.platform): boolean {
  return platform !== "win32" && (mode & 0o222) === 0;
}

function canKeepOwner({ uid, gid }: Stats, folder: Stats): boolean {
  const user = process.geteuid?.();
  if (user === undefined || user === 0) return true;
  if (user !== uid) return false;
  if (process.getgroups?.().includes(gid)) return true;
  const inheritsGroup = process.platform !== "linux" || (folder.mode & 0o2000) !== 0;
  return inheritsGroup && folder.gid === gid;
}

/** Refuses unless entries can be added to the folder and removed from it. */
export async function checkFolderWritable(folder: string, name = folder): Promise<void> {
  const stats = await stat(folder);
  if (!stats.isDirectory()) throw refusal("not_a_folder", name, "is a file, so nothing can be made inside it.");
  if (isReadOnlyFolder(stats)) {
    throw refusal("permission", name, "is a read-only folder. Ask the user before making it writable.");
  }
  await access(folder, constants.W_OK);
}

async function writeFile(path: string, bytes: Uint8Array, previous: Uint8Array | undefined): Promise<void> {
  if (!previous) return createFile(path, bytes);
  await withTempFile(path, bytes, await checkReplaceable(path), async (temp) => {
    // The file is compared again, since the person's editor ignores our lock and may have saved during the flush.
    if (Buffer.compare(await readFile(path), previous) !== 0) throw changedSince(path, "this change began");
    await rename(temp, path);
  });
}

/** Creates a file atomically, and fails if the path is taken. */
export async function createFile(path: string, bytes: Uint8Array, ownership?: Ownership): Promise<void> {
  const user = process.geteuid?.();
  const foreign = ownership && user && !(ownership.uid === user && process.getgroups?.().includes(ownership.gid));
  // `chown` leaves an id of -1 unchanged. Restoring a deleted file matters more than an owner that only root could set.
  await withTempFile(
    path,
    bytes,
    foreign ? { mode: ownership.mode & 0o777, uid: -1, gid: -1 } : ownership,
    async (temp) => {
      try {
        // Unlike a rename, `link` and an exclusive copy refuse to replace a file. The copy is for file systems without
        // hard links.
        await link(temp, path).catch(() => copyFile(temp, path, constants.COPYFILE_EXCL));
      } catch (thrown) {
        throw errorCode(thrown) === "EEXIST" ? changedSince(path, "this change began") : thrown;
      }
    },
  );
}

/** Writes and flushes a temporary file beside `path`, for `place` to move into position. */
async function withTempFile(
  path: string,
  bytes: Uint8Array,
  ownership: Ownership | undefined,
  place: (temp: string) => Promise<void>,
): Promise<void> {
  const temp = join(dirname(path), `.toolferry-${randomUUID()}.tmp`);
  try {
    await writeTempFile(temp, bytes, ownership);
    await place(temp);
  } finally {
    await rm(temp, { force: true });
  }
}

async function writeTempFile(path: string, bytes: Uint8Array, ownership: Ownership | undefined): Promise<void> {
  const handle = await open(path, "wx", ownership ? 0o600 : 0o666);
  try {
    await handle.writeFile(bytes);
    if (ownership) {
      const { uid, gid, mode } = ownership;
      const made = await handle.stat();
      if (made.uid !== uid || made.gid !== gid) await handle.chown(uid, gid);
      // The mode is set last, because both writing and `chown` clear the set-id bits.
      if (made.mode !== mode) await handle.chmod(mode & 0o7777);
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
}
