// What a client needs of a state that outlives its process. client/os/state implements it, so a browser loads none of it.

import type { TrustMode } from "../protocol/trust.js";

/** What a client keeps on disk, so that a new process can carry on. Make one with `diskState`, from `toolferry/os`. */
export interface DiskState {
  /** The folder's real path. */
  readonly folder: string;
  /** Frees the folder for another process, as this process's end does too. Close the client first. */
  close(): void;
  /** @internal `context` is that of a device's invitation, as canonical JSON. */
  grants(conversationId: string, name: string, context: string): SavedGrants;
}

/** A person's approval that covers later calls too. It is stored as it is, so it can gain only optional fields. */
export interface StandingGrant {
  key: string;
  /** What it covers, in the words that the person was shown. */
  covers: string;
}

/** Where one listener's grants are kept. */
export interface SavedGrants {
  /** The grants that an earlier listener of this name was given under the same trust mode, oldest first. */
  load(trust: TrustMode | undefined): StandingGrant[];
  /** Replaces all of them. */
  save(trust: TrustMode | undefined, grants: StandingGrant[]): void;
}
