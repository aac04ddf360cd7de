import { join } from "node:path";
import { isText } from "../../../base/options.js";
import type { ToolferryError } from "../../../protocol/errors.js";
import type { DiskState, SavedGrants } from "../../state.js";
import { History } from "../files/history.js";
import { hideStateFolder } from "../files/state-folders.js";
import { CacheFile } from "./cache-file.js";
import { stateError } from "./errors.js";
import { type Lock, lockFolder } from "./lock.js";
import { privateFolder } from "./private-folder.js";
import { RecordFile } from "./record-file.js";
import { savedGrants } from "./saved-grants.js";
import { savedHistory } from "./saved-history.js";

/** The most that each file keeps. docs/limits.md lists these. */
const MAX_MIB = { calls: 256, grants: 16, reads: 16, undo: 256 };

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
  readonly #grants: CacheFile;
  readonly #undo: CacheFile;
  readonly #lock: Lock;
  readonly #files: RecordFile[] = [];
  readonly #histories = new Map<string, History>();
  #lastReported: string | undefined;

  constructor(readonly folder: string) {
    this.#lock = lockFolder(folder);
    held.set(folder, this);
    try {
      this.#grants = this.#openCache("grants");
      this.reads = this.#openCache("reads");
      this.#undo = this.#openCache("undo");
    } catch (error) {
      this.close();
      throw error;
    }
    hideStateFolder(folder);
  }

  grants(conversationId: string, name: string, context: string): SavedGrants {
    return savedGrants(this.#grants, [conversationId, name], context);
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
    // A full disk fails every write, and one warning says it all.
    if (error.message !== this.#lastReported) process.emitWarning(error);
    this.#lastReported = error.message;
  };
}
