import { homedir } from "node:os";
import { resolve } from "node:path";
import { checkFlag, checkFunction, checkOptions, isText, mustBe, type OptionChecks } from "../../../../base/options.js";
import { expandHome } from "../../../../base/paths/home.js";
import { realFolder } from "../../files/roots.js";

/** How commands are confined. A path is absolute, starts with `~`, or is relative to the root. */
export interface SandboxOptions {
  /**
   * Lets commands use the host's network, its loopback included. A socket file that a command makes outside `/tmp` then
   * counts as the host's, and is blocked. `false` by default.
   */
  network?: boolean;
  /** More folders that commands may change, such as a package cache. They must exist. */
  writable?: readonly string[];
  /** Files and folders inside the writable ones that commands cannot change. */
  readOnly?: readonly string[];
  /** More files and folders that commands can neither read nor change. */
  hidden?: readonly string[];
  /**
   * Your own confinement in place of bubblewrap: gives the program and arguments that run `argv` under `rules`. It is
   * called for each command, and must pass the same probe.
   */
  wrap?: (argv: string[], rules: SandboxRules) => string[] | Promise<string[]>;
}

/** What a sandbox must enforce for one command. Every path is real and exists. Of nested paths, the innermost decides. */
export interface SandboxRules {
  /** The folder in which the command starts. */
  cwd: string;
  /** The environment that the wrapping program gets, and must hand on. */
  env: Record<string, string | undefined>;
  /** Whether the network may be used. The host's Unix sockets must be blocked in either case. */
  network: boolean;
  /** The only folders that may be changed. The last is a temporary folder, which `TMPDIR` names. */
  writable: string[];
  /** Paths inside `writable` that may not be changed, such as git's hooks. */
  readOnly: string[];
  /** Folders inside `writable` that may not be renamed or removed, since they lead to a `readOnly` or `hidden` path. */
  pinned: string[];
  /** Paths that may be neither read nor changed. */
  hidden: string[];
}

/** The options with their defaults, and with absolute paths. */
export interface SandboxSettings extends Required<Omit<SandboxOptions, "wrap">> {
  wrap: SandboxOptions["wrap"];
}

const checkPaths = mustBe(
  "an array of paths",
  (value) => Array.isArray(value) && value.every((path) => isText(path) && !path.includes("\0")),
);
const CHECKS: OptionChecks<SandboxOptions> = {
  network: checkFlag,
  writable: checkPaths,
  readOnly: checkPaths,
  hidden: checkPaths,
  wrap: checkFunction,
};

export const checkSandboxOption = mustBe(
  "true, false or an object of options",
  (value) => typeof value === "boolean" || (typeof value === "object" && value !== null && !Array.isArray(value)),
);

export function sandboxSettings(given: true | SandboxOptions, root: string): SandboxSettings {
  const options = given === true ? {} : given;
  checkOptions("sandbox", options, CHECKS, "sandbox.");
  const { network = false, writable = [], readOnly = [], hidden = [], wrap } = options;
  const absolute = (path: string) => resolve(root, expandHome(path, homedir()));
  return {
    network,
    writable: writable.map((path, index) => realFolder(`sandbox.writable[${index}]`, absolute(path))),
    readOnly: readOnly.map(absolute),
    hidden: hidden.map(absolute),
    wrap,
  };
}
