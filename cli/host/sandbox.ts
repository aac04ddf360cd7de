import { resolve } from "node:path";
import { describeEnvironment, type Environment } from "../../client/os/describe-environment.js";
import { sandboxProblem } from "../../client/os/shell/sandbox/check.js";
import type { SandboxOptions } from "../../client/os/shell/sandbox/options.js";
import type { HostOptions } from "./options.js";

/** The sandbox that the flags ask for. It keeps commands from the host's own files too. */
export function hostSandbox(options: HostOptions): SandboxOptions | undefined {
  const { sandbox, sandboxNetwork = false, sandboxWritable = [], sandboxHidden = [], tokenFile, mcp } = options;
  if (!sandbox) return undefined;
  return {
    network: sandboxNetwork,
    writable: sandboxWritable,
    hidden: [...sandboxHidden, ...[tokenFile].filter((file) => file !== undefined)],
    // The next host runs the programs that this file names.
    readOnly: mcp === undefined ? [] : [resolve(mcp)],
  };
}

/** The listener's `info`. `checkSandbox` has probed the sandbox, so this does not do so again. */
export async function describeHost({
  root,
  sandbox,
  trust,
}: HostOptions): Promise<Environment & Pick<HostOptions, "trust">> {
  return { ...(await describeEnvironment({ root })), trust, ...(sandbox && { sandboxed: true }) };
}

/** Throws if a sandbox was asked for and does not hold, so that the host ends before it lends anything. */
export async function checkSandbox(options: HostOptions): Promise<void> {
  const sandbox = hostSandbox(options);
  const problem = sandbox && (await sandboxProblem({ root: options.root, extraRoots: options.extraRoot, sandbox }));
  if (problem) throw new Error(`--sandbox cannot be used here: ${problem}.`);
}
