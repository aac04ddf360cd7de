/**
 * How the file tools reach a file's contents. Every `path` is absolute, has its symlinks resolved and lies inside the
 * roots. A method fails by throwing a `ToolError`, or an error with a `code` as Node's own have (`ENOENT`).
 * @example
 * const fileSystem: Partial<FileSystem> = {
 *   readFile: async (path) => buffers.get(path) ?? diskFileSystem.readFile(path),
 *   async writeFile(path, bytes, previous) {
 *     if (buffers.has(path)) buffers.set(path, bytes);
 *     else await diskFileSystem.writeFile(path, bytes, previous);
 *   },
 * };
 */
export interface FileSystem {
  /** The whole file. */
  readFile(path: string): Promise<Uint8Array>;
  /** Throws if `writeFile` is bound to fail, so that nobody is asked to approve it. Changes nothing. */
  checkWritable(path: string): Promise<void>;
  /**
   * Replaces the whole file, or leaves it as it was. It should refuse if the file no longer holds `previous`. Where
   * `previous` is undefined the file is new: its folder exists, and the path must still be free.
   */
  writeFile(path: string, bytes: Uint8Array, previous: Uint8Array | undefined): Promise<void>;
  /**
   * Removes a file, and any buffer of it. Folders and symlinks are removed directly on disk, not through this method.
   */
  deleteFile(path: string): Promise<void>;
}

/** A file is held in memory whole while it is read or changed. */
export const MAX_FILE_BYTES = 50 * 1024 * 1024;
