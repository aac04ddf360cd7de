import { randomBytes } from "node:crypto";
import { chmodSync, type FSWatcher, readlinkSync, renameSync, symlinkSync, watch } from "node:fs";
import { basename, dirname } from "node:path";
import type { Watched } from "./guards.js";
import { entryAt, ifThere, realPath } from "./paths.js";

/**
 * Takes back changes to the entries that no mount can protect: a symlink, and a file that must stay missing. What took
 * their place is renamed and not deleted, since the person may have put it there.
 */
export class Tripwire {
  readonly #entries = new Map<string, Watched>();
  readonly #watchers = new Map<string, FSWatcher | undefined>();
  readonly #names = new Set<string>();
  readonly #undone = new Set<string>();

  /** An entry that is watched already keeps its first state. */
  add(entries: Watched[]): void {
    for (const entry of entries) {
      const key = "absent" in entry ? entry.absent : entry.path;
      if (!this.#entries.has(key)) this.#entries.set(key, entry);
      this.#names.add(basename(entry.path));
      const folder = dirname(entry.path);
      if (this.#watchers.has(folder)) continue;
      const changed = (_event: string, name: string | null) => this.#names.has(name ?? "") && this.check();
      // Where the system has no watch to spare, the checks around each command remain.
      const watcher = ifThere(() => watch(folder, { persistent: false }, changed).on("error", () => {}));
      this.#watchers.set(folder, watcher);
    }
  }

  check(): void {
    for (const [key, entry] of this.#entries) {
      const changed = changeTo(entry);
      if (changed === undefined) continue;
      const folder = dirname(changed);
      ifThere(() => {
        // A command could make the folder read-only, so that its change stays.
        const { mode = 0o700 } = entryAt(folder) ?? {};
        if ((mode & 0o300) !== 0o300) chmodSync(folder, mode | 0o300);
        if (entryAt(changed)) renameSync(changed, `${changed}.blocked-${randomBytes(4).toString("hex")}`);
        if ("link" in entry) symlinkSync(entry.link, changed);
        this.#undone.add(key);
      });
    }
  }

  /** The paths that have been put back since the last call. */
  takeUndone(): string[] {
    this.check();
    const undone = [...this.#undone];
    this.#undone.clear();
    return undone;
  }

  close(): void {
    this.check();
    for (const watcher of this.#watchers.values()) watcher?.close();
    this.#entries.clear();
  }
}

/** The entry to put back, if there is one. It is never behind a symlink, which could lead out of the writable folders. */
function changeTo(entry: Watched): string | undefined {
  const { path } = entry;
  if (realPath(dirname(path)) !== dirname(path)) return undefined;
  if ("link" in entry) return ifThere(() => readlinkSync(path)) === entry.link ? undefined : path;
  if (!entryAt(entry.absent)) return undefined;
  return realPath(dirname(entry.absent)) === dirname(entry.absent) ? entry.absent : path;
}
