import type { Keeper, KeptClient } from "./keeper.js";

/** What a client keeps on disk, so that a new process can carry on. Make one with `diskState`, from `toolferry/os`. */
export interface DiskState {
  /** The folder's real path. */
  readonly folder: string;
  /** Frees the folder for another process, as this process's end does too. Close the client first. */
  close(): void;
  /** @internal */
  attach(client: KeptClient): Keeper;
}
