import { readdirSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { expandHome } from "../../../../base/paths/home.js";
import { askGit } from "../../git.js";
import type { Guarded } from "./guards.js";
import { entryAt, ifThere, realPath, smallText } from "./paths.js";

/** The search for repositories inside the roots. Each that is found adds mounts, and so time, to every command. */
const MAX_FOLDERS = 2000;
const MAX_NESTED = 64;
const GIT_TIMEOUT_MS = 5000;

/** A repository's folders, as real paths. */
interface Repository {
  workTree: string;
  gitDir: string;
  /** Where the hooks and the configuration are. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
}

interface Setting {
  file: string;
  key: string;
  value: string;
}

/** The git repositories in the writable folders: what of them must not change, and what `git commit` needs besides. */
export class Repositories {
  #nested: Promise<string[]> | undefined;
  readonly #configs = new Map<string, { version: string; settings: Setting[] }>();

  constructor(private readonly folders: readonly string[]) {}

  async inspect(): Promise<{ writable: string[]; guarded: Guarded[] }> {
    // Nested repositories are looked for once, so that a command can remove one that an earlier command made.
    this.#nested ??= findNested(this.folders);
    const writable: string[] = [];
    const inspectOne = async (folder: string): Promise<Guarded[]> => {
      const repository = repositoryAt(folder);
      if (!repository) return [];
      const settings = await this.#settingsOf(repository);
      if (this.folders.includes(folder) && ownsGitDir(repository, settings)) writable.push(repository.commonDir);
      return guardedIn(repository, settings);
    };
    const guarded = await Promise.all([...this.folders, ...(await this.#nested)].map(inspectOne));
    return { writable: writable.sort(), guarded: guarded.flat() };
  }

  /** All of git's settings there. git is asked again only when a file that held some has changed. */
  async #settingsOf({ gitDir, commonDir }: Repository): Promise<Setting[]> {
    const versionOf = (settings: Setting[]) => {
      const files = new Set([
        join(commonDir, "config"),
        join(homedir(), ".gitconfig"),
        ...settings.map(({ file }) => file),
      ]);
      return Array.from(files, (file) => entryAt(file)?.ctimeMs).join();
    };
    const known = this.#configs.get(gitDir);
    if (known && known.version === versionOf(known.settings)) return known.settings;
    const args = [`--git-dir=${gitDir}`, "config", "--list", "--show-origin", "-z"];
    const listed = await askGit(gitDir, args, AbortSignal.timeout(GIT_TIMEOUT_MS));
    const entries = listed.matchAll(/(?:^|(?<=\0))file:([^\0]+)\0([^\n\0]+)\n?([^\0]*)/g);
    const settings = Array.from(entries, ([, file = "", key = "", value = ""]) => ({
      file: resolve(gitDir, file),
      key,
      value,
    }));
    if (settings.length > 0) this.#configs.set(gitDir, { version: versionOf(settings), settings });
    return settings;
  }
}

/** The repository whose work tree or git folder is `folder`. */
function repositoryAt(folder: string): Repository | undefined {
  const dotGit = join(folder, ".git");
  const pointer = /^gitdir: (.+)/.exec(smallText(dotGit) ?? "")?.[1];
  const candidates = [pointer ? resolve(folder, pointer) : dotGit, folder];
  const found = candidates.find((candidate) => entryAt(join(candidate, "HEAD")));
  const gitDir = found && realPath(found);
  if (!gitDir) return undefined;
  const commonDir =
    (isLinked(gitDir) && realPath(resolve(gitDir, smallText(join(gitDir, "commondir")) ?? "."))) || gitDir;
  return entryAt(join(commonDir, "objects")) && { workTree: folder, gitDir, commonDir };
}

const isLinked = (gitDir: string): boolean => basename(dirname(gitDir)) === "worktrees";

/**
 * Whether the git folder names this work tree as its own, as a linked worktree's and a submodule's do. A command could
 * write a `.git` file that points to any repository, so that file alone opens nothing.
 */
function ownsGitDir({ workTree, gitDir, commonDir }: Repository, settings: Setting[]): boolean {
  const leadsTo = (path: string | undefined, target: string) => !!path && realPath(resolve(gitDir, path)) === target;
  if (gitDir !== commonDir) {
    return dirname(dirname(gitDir)) === commonDir && leadsTo(smallText(join(gitDir, "gitdir")), join(workTree, ".git"));
  }
  const own = settings.find(({ file, key }) => key === "core.worktree" && file === join(gitDir, "config"));
  return leadsTo(own?.value, workTree);
}

/** What tells git which programs to run. */
function guardedIn({ workTree, commonDir }: Repository, settings: Setting[]): Guarded[] {
  const named = (from: string, path: string) => resolve(from, expandHome(path, homedir()));
  const values = (key: RegExp) => settings.filter((setting) => key.test(setting.key) && setting.value !== "");
  const hookFolders = [
    join(commonDir, "hooks"),
    ...values(/^core\.hookspath$/).map(({ value }) => named(workTree, value)),
  ];
  const linked = entriesOf(join(commonDir, "worktrees"));
  const perWorktree = values(/^extensions\.worktreeconfig$/).length > 0 ? [commonDir, ...linked] : [];
  const dotGit = join(workTree, ".git");
  const files = [
    ...(entryAt(dotGit)?.isFile() ? [dotGit] : []),
    // A `commondir` file sends git to another folder for its hooks and configuration.
    ...[commonDir, ...linked].map((folder) => join(folder, "commondir")),
    ...new Set(settings.map(({ file }) => file)),
    ...values(/^include(if\..*)?\.path$/).map(({ file, value }) => named(dirname(file), value)),
    ...hookFolders.flatMap(entriesOf).filter((hook) => entryAt(hook)?.isSymbolicLink()),
    // husky's hooks, in .husky/_, run the scripts in the folder above.
    ...hookFolders.filter((folder) => basename(folder) === "_").map((folder) => dirname(folder)),
  ];
  const configs = [join(commonDir, "config"), ...perWorktree.map((folder) => join(folder, "config.worktree"))];
  return [
    ...hookFolders.map((path): Guarded => ({ path, ifMissing: "folder" })),
    ...configs.map((path): Guarded => ({ path, ifMissing: "file" })),
    ...files.map((path) => ({ path })),
    ...(entryAt(dotGit)?.isSymbolicLink() ? [{ path: join(dotGit, "commondir") }] : []),
  ];
}

const entriesOf = (folder: string): string[] =>
  ((entryAt(folder) && ifThere(() => readdirSync(folder))) ?? []).map((name) => join(folder, name));

/** The repositories below the folders, the shallowest first, with the git folders of submodules that are not checked out. */
async function findNested(folders: readonly string[]): Promise<string[]> {
  const found: string[] = [];
  const queue = [...folders];
  for (const folder of queue) {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const has = (name: string) => entries.some((entry) => entry.name === name);
    const isGitDir = has("HEAD") && has("objects");
    if ((has(".git") || isGitDir) && !folders.includes(folder) && found.push(folder) === MAX_NESTED) break;
    if (isGitDir || has(".git")) queue.push(join(folder, isGitDir ? "" : ".git", "modules"));
    if (isGitDir) continue;
    for (const entry of entries) {
      const skipped = entry.name === ".git" || entry.name === "node_modules";
      if (entry.isDirectory() && !skipped && queue.length < MAX_FOLDERS) queue.push(join(folder, entry.name));
    }
  }
  return found;
}
