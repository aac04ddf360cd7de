import { resolve } from "node:path";
import { checkKeys, checkRange } from "../../../base/options.js";
import { isRecord } from "../../../protocol/value.js";
import { Roots } from "../files/roots.js";
import { variableProblem } from "./environment.js";

/** How commands are run. */
export interface ShellOptions {
  /** Variables for every command, on top of the host's own. `undefined` removes one. */
  env?: Record<string, string | undefined>;
  /** The exact names of host variables to pass on although they look like secrets. */
  allowEnv?: readonly string[];
  /** The bash to run. By default the first on the host's `PATH`, or Git Bash on Windows. */
  bashPath?: string;
  /** Characters kept of stdout, and of stderr: half from the start and half from the end. 30,000 by default. */
  maxOutputChars?: number;
  /** Background commands that one conversation may have running. 16 by default. */
  maxTasks?: number;
}

/** The keys of {@link ShellOptions}. */
export const SHELL_OPTION_KEYS = [
  "env",
  "allowEnv",
  "bashPath",
  "maxOutputChars",
  "maxTasks",
] as const satisfies (keyof ShellOptions)[];

/** Where commands start, and the further folders that they may name without a caution. */
export interface ShellFolders {
  root: string;
  extraRoots?: readonly string[];
}

/** The shell's options, checked and with their defaults filled in. */
export interface ShellSettings extends Required<Omit<ShellOptions, "bashPath">> {
  root: string;
  roots: Roots;
  bashPath: string | undefined;
}

// A result holds each stream twice, for the model and for programs, and must fit the default `maxValueBytes`.
const MAX_OUTPUT_CHARS = 2_000_000;

export function shellSettings(options: ShellFolders & ShellOptions): ShellSettings {
  checkKeys("shellTools", options, ["root", "extraRoots", ...SHELL_OPTION_KEYS]);
  const { root, env = {}, allowEnv = [], bashPath, maxOutputChars = 30_000, maxTasks = 16 } = options;
  if (typeof root !== "string" || root === "") throw new TypeError("root must be the path of a folder.");
  if (bashPath !== undefined && (typeof bashPath !== "string" || bashPath === "")) {
    throw new TypeError("bashPath must be the path of a bash executable.");
  }
  if (!Array.isArray(allowEnv) || !allowEnv.every((name) => typeof name === "string")) {
    throw new TypeError("allowEnv must be an array of variable names.");
  }
  if (!isRecord(env)) throw new TypeError("env must be an object of variables.");
  for (const [name, value] of Object.entries(env)) {
    const problem = value === undefined ? undefined : variableProblem(name, value);
    if (problem) throw new TypeError(problem);
  }
  checkRange("maxOutputChars", maxOutputChars, 100, MAX_OUTPUT_CHARS);
  checkRange("maxTasks", maxTasks, 0, 128);
  return {
    root: resolve(root),
    roots: new Roots(root, options.extraRoots),
    env: { ...env },
    allowEnv: [...allowEnv],
    bashPath: bashPath && resolve(bashPath),
    maxOutputChars,
    maxTasks,
  };
}
