import { arch, hostname, release } from "node:os";
import { resolve } from "node:path";
import { checkKeys, isText, mustBe } from "../../base/options.js";
import { realFolder } from "./files/roots.js";
import { askGit } from "./git.js";
import { locateBash } from "./shell/launch-checks.js";
import { sandboxProblem } from "./shell/sandbox/check.js";
import type { SandboxOptions } from "./shell/sandbox/options.js";

/** What {@link describeEnvironment} takes. */
export interface EnvironmentOptions {
  /** The same folder as `osTools` is given. */
  root: string;
  /** The same as `osTools` is given, if any. */
  bashPath?: string;
  /** The same as `osTools` is given, if any. */
  sandbox?: boolean | SandboxOptions;
}

/** Where a client's tools run. */
export interface Environment {
  /** As in `process.platform`: `linux`, `darwin`, `win32` and so on. */
  system: string;
  /** The kernel's version. */
  release: string;
  /** As in `process.arch`: `x64`, `arm64` and so on. */
  arch: string;
  /** The bash that runs commands, whatever the person's own shell is. Absent if there is none. */
  shell?: string;
  /** The root's real path. */
  root: string;
  /** The host name. */
  machine: string;
  /** The git branch that is checked out. Absent outside a repository, on a detached HEAD, and without git. */
  branch?: string;
  /** Whether the sandbox passed its probe. Absent if none was asked for. */
  sandboxed?: boolean;
}

/** git takes a few milliseconds, unless the repository is on a share that has stopped answering. */
const GIT_TIMEOUT_MS = 2000;
const MAX_BRANCH_CHARS = 255;

const checkBashPath = mustBe("the path of a bash executable", isText);

/**
 * Says where the tools run, as a listener's `info`, which the server can put in a model's prompt.
 * @example
 * await client.listen("c1", { tools: osTools({ root }), info: await describeEnvironment({ root }) });
 */
export async function describeEnvironment(options: EnvironmentOptions): Promise<Environment> {
  checkKeys("describeEnvironment", options, ["root", "bashPath", "sandbox"]);
  checkBashPath("describeEnvironment: bashPath", options.bashPath);
  const root = realFolder("describeEnvironment: root", options.root);
  const shell = locateBash(options.bashPath && resolve(options.bashPath));
  const head = await askGit(root, ["symbolic-ref", "--quiet", "HEAD"], AbortSignal.timeout(GIT_TIMEOUT_MS));
  const branch = /^refs\/heads\/(.+)/.exec(head)?.[1]?.slice(0, MAX_BRANCH_CHARS).toWellFormed();
  return {
    system: process.platform,
    release: release(),
    arch: arch(),
    ...(shell && { shell }),
    root,
    machine: hostname(),
    ...(branch && { branch }),
    ...(options.sandbox && { sandboxed: (await sandboxProblem(options)) === undefined }),
  };
}
