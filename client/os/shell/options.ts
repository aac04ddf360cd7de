import { resolve } from "node:path";
import { checkOptions, isStringList, isText, mustBe, numberFrom, type OptionChecks } from "../../../base/options.js";
import { isRecord } from "../../../protocol/value.js";
import { Roots } from "../files/roots.js";
import { variableProblem } from "./environment.js";
import { checkSandboxOption, type SandboxOptions, sandboxSettings } from "./sandbox/options.js";
import { Sandbox } from "./sandbox/sandbox.js";

/** How commands are run. */
export interface ShellOptions {
  /** Variables for every command, on top of the host's own. `undefined` removes one. */
  env?: Record<string, string | undefined>;
  /** The exact names of host variables to pass on although they look like secrets. */
  allowEnv?: readonly string[];
  /** The bash to run. By default the first on the host's `PATH`, or Git Bash on Windows. */
  bashPath?: string;
  /**
   * Characters kept of stdout, and of stderr. By default `output` keeps 30,000 and the text a million, so that the
   * server, which cuts the text for the model, can spool the rest.
   */
  maxOutputChars?: number;
  /** Background commands that one conversation may have running. 16 by default. */
  maxTasks?: number;
  /**
   * Confines commands to the roots, with no network and no credentials. Off by default. If it is set and does not hold,
   * no command runs.
   */
  sandbox?: boolean | SandboxOptions;
}

// A result holds each stream twice, for the model and for programs, and must fit the default `maxValueBytes`.
const MAX_OUTPUT_CHARS = 2_000_000;

const SHELL_CHECKS: OptionChecks<ShellOptions> = {
  env: mustBe("an object of variables", isRecord),
  allowEnv: mustBe("an array of variable names", isStringList),
  bashPath: mustBe("the path of a bash executable", isText),
  maxOutputChars: numberFrom(100, MAX_OUTPUT_CHARS),
  maxTasks: numberFrom(0, 128),
  sandbox: checkSandboxOption,
};

/** The keys of {@link ShellOptions}. */
export const SHELL_OPTION_KEYS = Object.keys(SHELL_CHECKS) as (keyof ShellOptions)[];

/** Where commands start, and the further folders that they may name without a caution. */
export interface ShellFolders {
  root: string;
  extraRoots?: readonly string[];
}

/** The shell's options, checked and with their defaults filled in. */
export interface ShellSettings extends Required<Omit<ShellOptions, "bashPath" | "sandbox">> {
  root: string;
  roots: Roots;
  bashPath: string | undefined;
  sandbox: Sandbox | undefined;
  /** Characters of each stream in the text. */
  maxTextChars: number;
}

export function shellSettings({ root, extraRoots, ...options }: ShellFolders & ShellOptions): ShellSettings {
  checkOptions("shellTools", options, SHELL_CHECKS, "");
  const { env = {}, allowEnv = [], bashPath, maxOutputChars = 30_000, maxTasks = 16 } = options;
  for (const [name, value] of Object.entries(env)) {
    const problem = value === undefined ? undefined : variableProblem(name, value);
    if (problem) throw new TypeError(problem);
  }
  const roots = new Roots(root, extraRoots);
  return {
    roots,
    sandbox: options.sandbox ? new Sandbox(roots, sandboxSettings(options.sandbox, roots.main)) : undefined,
    root: resolve(root),
    env: { ...env },
    allowEnv: [...allowEnv],
    bashPath: bashPath && resolve(bashPath),
    maxOutputChars,
    maxTextChars: options.maxOutputChars ?? 1_000_000,
    maxTasks,
  };
}
