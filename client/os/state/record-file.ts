import * as fs from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { ToolferryError } from "../../../protocol/errors.js";
import { stateError } from "./errors.js";
import {
  type Extent,
  encodeHeader,
  encodeRecord,
  HEADER_BYTES,
  readBytes,
  readValue,
  scan,
  tombstone,
} from "./format.js";
import type { Lock } from "./lock.js";

/** A write that nobody waits for is flushed within this time. */
const FLUSH_DELAY_MS = 200;
/** Less waste than this is not worth rewriting the file for. */
const MIN_WASTE_BYTES = 2 ** 20;

const fdatasync = promisify(fs.fdatasync);

export interface RecordFileOptions {
  /** The most bytes of live records. Dead ones can take as much again, until the file is rewritten. */
  maxBytes: number;
  /** Whether the oldest records make room for a new one. If not, the new one is refused. */
  evicts: boolean;
  lock: Lock;
  /** Told of a failure that no caller waits for. */
  report(error: ToolferryError): void;
}

/**
 * Values by key, in one file that is appended to. A write outlives the process once it returns, and outlives the machine
 * once it is flushed. Only the keys are held in memory. Methods throw a `ToolferryError`.
 */
export class RecordFile {
  #fd = -1;
  #extents = new Map<string, Extent>();
  #end = HEADER_BYTES;
  #liveBytes = 0;
  /** Whether the last append failed, so that even a little waste is worth freeing. */
  #cramped = false;
  #closed = false;
  /** Settles when the latest flush that was asked for has ended. */
  #flushed: Promise<unknown> = Promise.resolve();
  /** The flush that has not begun, which every new write can still join. */
  #nextFlush: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly path: string,
    private readonly options: RecordFileOptions,
  ) {
    try {
      fs.rmSync(`${path}.new`, { force: true });
      if (fs.existsSync(path)) this.#load();
      else this.#rewrite();
    } catch (error) {
      if (this.#fd >= 0) fs.closeSync(this.#fd);
      throw stateError(path, error);
    }
  }

  /** In the order of their last writes, oldest first. */
  keys(): string[] {
    return [...this.#extents.keys()];
  }

  has(key: string): boolean {
    return this.#extents.has(key);
  }

  get(key: string): unknown {
    const extent = this.#extents.get(key);
    return extent && this.#guarded(() => readValue(this.#fd, this.path, extent));
  }

  /** @param value JSON data plus bytes */
  set(key: string, value: unknown): void {
    const record = encodeRecord(key, value);
    this.#makeRoom(key, record.length);
    this.#guarded(() => this.#append(record));
    this.#forget(key);
    this.#extents.set(key, { offset: this.#end, length: record.length, checksum: record.readInt32LE() });
    this.#end += record.length;
    this.#liveBytes += record.length;
  }

  delete(key: string): void {
    const extent = this.#extents.get(key);
    if (!extent) return;
    this.#forget(key);
    this.#guarded(() => writeAll(this.#fd, tombstone(extent), extent.offset));
    this.#flushSoon();
  }

  /** Resolves once all writes so far are on the disk. Callers that come during one flush share the next. */
  flush(): Promise<void> {
    if (this.#nextFlush) return this.#nextFlush;
    this.#nextFlush = this.#flushed.then(() => this.#flushNow());
    this.#flushed = this.#nextFlush.catch(() => {});
    return this.#nextFlush;
  }

  checkOpen(): void {
    if (this.#closed) throw new ToolferryError("closed", `The state in ${dirname(this.path)} has been closed.`);
    this.options.lock.check();
  }

  close(): void {
    clearTimeout(this.#timer);
    try {
      this.#guarded(() => {
        this.#compact();
        fs.fdatasyncSync(this.#fd);
        writeAll(this.#fd, encodeHeader(this.#end), 0);
      });
    } catch (error) {
      this.options.report(error as ToolferryError);
    }
    this.#closed = true;
    // A flush that is under way may then fail, which does no harm: all that it covers has just been flushed.
    if (this.#fd >= 0) fs.closeSync(this.#fd);
  }

  #load(): void {
    this.#fd = fs.openSync(this.path, "r+");
    ({ extents: this.#extents, end: this.#end } = scan(this.#fd, this.path));
    for (const { length } of this.#extents.values()) this.#liveBytes += length;
    fs.ftruncateSync(this.#fd, this.#end);
  }

  #guarded<Result>(task: () => Result): Result {
    try {
      this.checkOpen();
      return task();
    } catch (error) {
      throw stateError(this.path, error);
    }
  }

  #makeRoom(key: string, bytes: number): void {
    const { maxBytes, evicts } = this.options;
    const fits = (): boolean => this.#liveBytes - (this.#extents.get(key)?.length ?? 0) + bytes <= maxBytes;
    if (fits()) return;
    for (const oldest of evicts && bytes <= maxBytes ? this.#extents.keys() : []) {
      this.delete(oldest);
      if (fits()) return;
    }
    const limit = `its limit of ${maxBytes / 2 ** 20} MiB`;
    throw new ToolferryError(
      "state_full",
      `The state file ${this.path} cannot take ${bytes} more bytes within ${limit}.`,
    );
  }

  #append(record: Buffer): void {
    this.#flushSoon();
    try {
      writeAll(this.#fd, record, this.#end);
    } catch (error) {
      this.#cramped = true;
      fs.ftruncateSync(this.#fd, this.#end);
      throw error;
    }
  }

  #forget(key: string): void {
    this.#liveBytes -= this.#extents.get(key)?.length ?? 0;
    this.#extents.delete(key);
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.flush().catch((error) => this.#closed || this.options.report(error));
    }, FLUSH_DELAY_MS).unref();
  }

  async #flushNow(): Promise<void> {
    this.#nextFlush = undefined;
    // No other flush is using the descriptor now, so this is where the file can be replaced.
    this.#guarded(() => this.#compact());
    const end = this.#end;
    const failure = await fdatasync(this.#fd).catch((error) => stateError(this.path, error));
    this.#guarded(() => {
      if (failure) throw failure;
      writeAll(this.#fd, encodeHeader(end), 0);
    });
  }

  #compact(): void {
    const waste = this.#end - HEADER_BYTES - this.#liveBytes;
    if (waste <= this.#liveBytes || (waste < MIN_WASTE_BYTES && !this.#cramped && this.#liveBytes > 0)) return;
    this.#cramped = false;
    try {
      this.#rewrite();
    } catch (error) {
      // The old file is still whole, and a later flush tries again.
      this.options.report(stateError(this.path, error));
    }
  }

  /** Replaces the file, atomically, with one that holds only the live records. */
  #rewrite(): void {
    const temp = `${this.path}.new`;
    const fd = fs.openSync(temp, "w+", 0o600);
    const extents = new Map<string, Extent>();
    let end = HEADER_BYTES;
    try {
      for (const [key, extent] of this.#extents) {
        writeAll(fd, readBytes(this.#fd, extent.offset, extent.length), end);
        extents.set(key, { ...extent, offset: end });
        end += extent.length;
      }
      writeAll(fd, encodeHeader(end), 0);
      fs.fdatasyncSync(fd);
      this.#replaceWith(temp);
    } catch (error) {
      fs.closeSync(fd);
      fs.rmSync(temp, { force: true });
      throw error;
    }
    [this.#fd, this.#extents, this.#end] = [fd, extents, end];
    syncFolder(dirname(this.path));
  }

  /** Windows cannot replace a file that is open, so the old file is closed first. */
  #replaceWith(temp: string): void {
    const wasOpen = this.#fd >= 0;
    if (wasOpen) fs.closeSync(this.#fd);
    this.#fd = -1;
    try {
      fs.renameSync(temp, this.path);
    } catch (error) {
      if (wasOpen) this.#fd = fs.openSync(this.path, "r+");
      throw error;
    }
  }
}

function writeAll(fd: number, bytes: Buffer, offset: number): void {
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(fd, bytes, done, bytes.length - done, offset + done);
}

/** Puts a rename on the disk. Windows cannot flush a folder. */
function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  const fd = fs.openSync(folder, "r");
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}
