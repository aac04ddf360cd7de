import { dirname, join } from "node:path";
import { hideStateFolder } from "../../client/os/files/state-folders.js";
import { diskState } from "../../client/os/state/disk-state.js";
import type { DiskState } from "../../client/state.js";
import { describeThrown } from "../../protocol/errors.js";
import { stateName, statesFolder } from "./identity.js";
import type { HostOptions } from "./options.js";

/** Opens the state that the options ask for. A host that stands by has one unless it is turned off. */
export function openState(
  url: URL,
  options: HostOptions,
  subject: string | undefined,
  root: string,
): DiskState | undefined {
  const { state: chosen, conversation } = options;
  if (chosen === false || (chosen === undefined && conversation !== undefined)) return undefined;
  if (chosen !== undefined) return diskState(chosen);
  try {
    const state = diskState(join(statesFolder(), stateName(url, subject, root)));
    // With the home folder as its root, a host could otherwise read the other hosts' resume secrets.
    hideStateFolder(dirname(state.folder));
    return state;
  } catch (error) {
    throw new Error(`${describeThrown(error)} Choose a folder with --state, or do without one with --no-state.`);
  }
}
