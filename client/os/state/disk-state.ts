import { join } from "node:path";
import { isText } from "../../../base/options.js";
import type { ToolferryError } from "../../../protocol/errors.js";
import type { Keeper, KeptClient } from "../../keeper.js";
import type { DiskState } from "../../state.js";
import { History } from "../files/history.js";
import { hideStateFolder } from "../files/state-folders.js";
import { CacheFile } from "./cache-file.js";
import { CallFile } from "./call-file.js";
import { stateError } from "./errors.js";
import { inUse, type Lock, lockFolder } from "./lock.js";
import { privateFolder } from "./private-folder.js";
import { RecordFile } from "./record-file.js";
import { savedHistory } from "./saved-history.js";
import { SessionKeeper } from "./session-keeper.js";

/** The most that each file keeps. docs/reference/limits.md lists these. */
const MAX_MIB = { calls: 256, grants: 16, reads: 16, undo: 256 };

/** A full disk fails every write, so the same failure is reported only this often. */
const REPORT_AGAIN_MS = 10_000;

/** The states that this process holds, by their folders' real paths. */
const held = new Map<string, StateFolder>();

/**
 * Opens a folder in which a client keeps what must outlive its process: its open calls and their results, standing
 * grants, what was read, and the undo history. The folder is made if need be. While it is open, asking for the same folder
 * again gives the same object.
 * @throws ToolferryError with the code `state_in_use`, `state_damaged`, `state_full`, `state_too_new` or
 * `state_unavailable`.
 * @example
 * const state = diskState(folder);
 * const client = await connect({ url, token, state });
 * await client.listen("c1", { name: "laptop", tools: osTools({ root, state }), approve });
 */
export function diskState(folder: string): DiskState {
  if (!isText(folder)) throw new TypeError("diskState takes the path of a folder.");
  try {
    const real = privateFolder(folder);
    return held.get(real) ?? new StateFolder(real);
  } catch (error) {
    throw stateError(folder, error);
  }
}

/** A `state` option as the OS tools use it. */
export function stateFolderOf(option: string, state: DiskState | undefined): StateFolder | undefined {
  if (state === undefined || state instanceof StateFolder) return state;
  throw new TypeError(`${option} must be what diskState(folder) returns.`);
}

/** An open state folder: its lock and its files. */
export class StateFolder implements DiskState {
  readonly reads: CacheFile;
  readonly #calls: RecordFile;
  readonly #grants: CacheFile;
  readonly #undo: CacheFile;
  readonly #lock: Lock;
  readonly #files: RecordFile[] = [];
  readonly #histories = new Map<string, History>();
  #keeper: SessionKeeper | undefined;
  #lastReport = { message: "", at: 0 };

  constructor(readonly folder: string) {
    this.#lock = lockFolder(folder);
    held.set(folder, this);
    try {
      this.#calls = this.#open("calls");
      this.#grants = this.#openCache("grants");
      this.reads = this.#openCache("reads");
      this.#undo = this.#openCache("undo");
    } catch (error) {
      this.close();
      throw error;
    }
    hideStateFolder(folder);
  }

  attach(client: KeptClient): Keeper {
    this.#calls.checkOpen();
    if (this.#keeper?.stopped === false) throw inUse(this.folder, "another client of this process");
    this.#keeper = new SessionKeeper(new CallFile(this.#calls, this.#report), this.#grants, client);
    return this.#keeper;
  }

  /** The undo history of a set of roots. Their workspaces share one, as the next process will find only one. */
  history(roots: readonly string[], maxBytes: number): History {
    const root = roots.join("\0");
    const history = this.#histories.get(root) ?? new History(maxBytes, savedHistory(this.#undo, root));
    this.#histories.set(root, history);
    return history;
  }

  close(): void {
    if (held.get(this.folder) !== this) return;
    held.delete(this.folder);
    for (const file of this.#files) file.close();
    this.#lock.release();
  }

  #open(name: keyof typeof MAX_MIB): RecordFile {
    const limits = { maxBytes: MAX_MIB[name] * 2 ** 20, evicts: name !== "calls" };
    const path = join(this.folder, `${name}.state`);
    const file = new RecordFile(path, { ...limits, lock: this.#lock, report: this.#report });
    this.#files.push(file);
    return file;
  }

  #openCache(name: keyof typeof MAX_MIB): CacheFile {
    return new CacheFile(this.#open(name), this.#report);
  }

  readonly #report = (error: ToolferryError): void => {
    const { message, at } = this.#lastReport;
    if (error.message === message && performance.now() - at < REPORT_AGAIN_MS) return;
    this.#lastReport = { message: error.message, at: performance.now() };
    if (this.#keeper?.stopped === false) this.#keeper.client.report(error);
    else process.emitWarning(error);
  };
}
