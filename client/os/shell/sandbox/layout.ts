import { join, sep } from "node:path";
import { stateFoldersUnder } from "../../files/state-folders.js";
import { guardsFor, type Watched } from "./guards.js";
import type { SandboxRules, SandboxSettings } from "./options.js";
import { entryAt, isWithin, reach, realPath } from "./paths.js";
import { Repositories } from "./repositories.js";
import { credentialStores, startupFiles } from "./usual-places.js";

/** What commands may do with the files as they are now. */
export interface Layout extends Omit<SandboxRules, "cwd" | "env"> {
  watched: Watched[];
}

/** Works out the layout for each command, since repositories and credentials come and go. */
export class Surveyor {
  readonly #repositories: Repositories;
  /** Kept once found, so that removing a symlink does not uncover what it led to. */
  readonly #hidden = new Set<string>();

  /** @param folders The roots and the `writable` folders, as real paths. */
  constructor(
    private readonly folders: readonly string[],
    private readonly settings: SandboxSettings,
  ) {
    this.#repositories = new Repositories(folders);
  }

  async survey(): Promise<Layout> {
    const git = await this.#repositories.inspect();
    const secrets = [...credentialStores(), ...stateFoldersUnder(sep), ...this.settings.hidden].filter(entryAt);
    for (const real of secrets.map(realPath)) if (real && real !== "/dev/null") this.#hidden.add(real);
    const hidden = [...this.#hidden].filter((path) => realPath(path) === path);
    const gitFolders = git.writable.filter((folder) => reach([...this.folders, ...hidden], folder) < 0);
    // A folder that has become a symlink is left out, since it could lead anywhere.
    const writable = [...new Set([...this.folders, ...gitFolders])].filter((folder) => realPath(folder) === folder);

    const kept = [...this.folders.map((folder) => join(folder, ".envrc")), ...this.settings.readOnly].filter(entryAt);
    const others = [...startupFiles(), ...kept, ...secrets].map((path) => ({ path }));
    const guards = guardsFor([...git.guarded, ...others], (path) => reach(writable, path) > reach(hidden, path));
    const isCovered = (path: string) => guards.readOnly.some((other) => other !== path && isWithin(other, path));
    const readOnly = guards.readOnly.filter((path) => !isCovered(path));
    const pinned = guards.pinned.filter((path) => reach(readOnly, path) < 0);
    return { network: this.settings.network, writable, readOnly, pinned, hidden, watched: guards.watched };
  }
}

export function accessTo(path: string, layout: Layout): "hidden" | "read" | "write" {
  const writable = reach(layout.writable, path);
  const hidden = reach(layout.hidden, path);
  if (hidden >= 0 && hidden >= writable) return "hidden";
  return writable > reach(layout.readOnly, path) ? "write" : "read";
}
