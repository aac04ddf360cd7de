import { checkKeys } from "../../../../base/options.js";
import { inheritedEnvironment } from "../environment.js";
import { locateBash } from "../launch-checks.js";
import { type ShellOptions, shellSettings } from "../options.js";

/** What {@link sandboxProblem} takes: the same as `osTools` is given. */
export interface SandboxCheckOptions extends Pick<ShellOptions, "bashPath" | "sandbox"> {
  /** The folder that commands start in. */
  root: string;
  /** More folders that commands may change. */
  extraRoots?: readonly string[];
}

/**
 * Runs the probe that the shell runs before its first command, and says why the sandbox does not hold. Gives `undefined`
 * if it holds. `sandbox` is `true` by default.
 * @example
 * const problem = await sandboxProblem({ root });
 * if (problem) console.warn(`Commands cannot be confined here: ${problem}.`);
 */
export async function sandboxProblem(options: SandboxCheckOptions): Promise<string | undefined> {
  checkKeys("sandboxProblem", options, ["root", "extraRoots", "bashPath", "sandbox"]);
  const { sandbox, bashPath } = shellSettings({ ...options, sandbox: options.sandbox ?? true });
  if (!sandbox) return "the sandbox is turned off";
  const bash = locateBash(bashPath);
  return bash ? sandbox.problem(bash, inheritedEnvironment(process.env, [])) : "bash was not found";
}
