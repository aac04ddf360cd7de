import { isAbsolute } from "node:path";
import type { Prepared } from "../../../base/approval.js";
import type { BashArgs } from "../../../protocol/builtin/shell.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { refusal } from "../files/refusals.js";
import { meantPath } from "../files/typed-path.js";
import { commandEffect, commandOutputs } from "./analyser/index.js";
import { asScript } from "./command-text.js";
import { inheritedEnvironment, ON_TERMINAL, variableProblem } from "./environment.js";
import type { Argv, Launch } from "./launch.js";
import { canEnter, checkFolder, findBash } from "./launch-checks.js";
import type { ShellSettings } from "./options.js";
import type { OwnOutputs } from "./own-outputs.js";
import { onPipes } from "./piped-child.js";
import { onTerminal } from "./terminal/terminal-child.js";

// Linux takes no argument or variable of 128 KiB or more.
const MAX_SCRIPT_BYTES = 128_000;

/** A call of `bash` that can run. */
export interface Plan {
  /** With `cwd` as the folder that was meant, unless that is the root, and with `unsandboxed` only if there is a sandbox. */
  args: BashArgs;
  /** What a command would do with this call's folder and variables. */
  analyse(command: string): Promise<Prepared>;
  /** The files that the command writes afresh. */
  outputs(): string[];
  launch(listenerSignal: AbortSignal): Promise<Omit<Launch, "timeoutMs">>;
}

/** Works out how to run a call. Throws for one that is bound to fail. */
export async function planCall(given: BashArgs, settings: ShellSettings, own: OwnOutputs): Promise<Plan> {
  const problem = argumentProblem(given);
  if (problem) throw new ToolError(problem, { code: "invalid_arguments" });
  const { root, roots, allowEnv } = settings;
  checkFolder(root);
  const bashPath = findBash(settings.bashPath);
  const folder = await startFolder(given.cwd, settings);
  const args = { ...given, cwd: folder?.name, unsandboxed: settings.sandbox && given.unsandboxed };
  const terminal = args.tty ? await onTerminal(settings) : undefined;
  const cwd = folder?.real ?? root;
  const hostEnv = {
    ...inheritedEnvironment(process.env, allowEnv),
    ...(terminal && ON_TERMINAL),
    PWD: cwd,
    ...settings.env,
  };
  // Even a command that is to run outside the sandbox is refused: the host is not set up as its user believes.
  await settings.sandbox?.require(bashPath, hostEnv);
  const sandbox = args.unsandboxed ? undefined : settings.sandbox;
  const { env: callEnv = {}, tty = false } = args;
  const env = { ...hostEnv, ...callEnv };
  const unconfined = { cwd: root, env, roots };
  const surroundings = { ...(sandbox?.surround(unconfined, callEnv) ?? unconfined), isOutput: own.has };
  return {
    args,
    async analyse(command) {
      const found = await commandEffect({ ...args, command }, surroundings);
      return args.unsandboxed ? outsideSandbox(found) : found;
    },
    outputs: () => commandOutputs(args, surroundings),
    async launch(listenerSignal) {
      // Under sshd bash would read ~/.bashrc, which may bring back the secrets that were withheld.
      const bash: Argv = [bashPath, "--norc", "-c", "--", args.command, "bash"];
      const argv = terminal?.around(bash) ?? bash;
      const spawn = terminal?.spawn ?? onPipes(settings, args.background === true);
      if (!sandbox) return { argv, argv0: "bash", cwd, env, spawn };
      const command = { source: args.command, argv, cwd: folder?.real ?? roots.main, hostEnv, callEnv, tty };
      return { ...(await sandbox.confine(command, listenerSignal)), spawn };
    },
  };
}

/** The caution makes every mode but `full` ask, and a grant cover only this very call. */
function outsideSandbox({ kind: _, caution, ...found }: Prepared): Prepared {
  const warning = "It runs outside the sandbox, where it can do all that you can.";
  return { ...found, caution: caution ? `${warning} ${caution}` : warning, unsandboxed: true };
}

/** The folder that `cwd` names, unless that is the root. Its name means the same to `cd` whatever `CDPATH` holds. */
async function startFolder(cwd: string | undefined, { roots }: ShellSettings) {
  if (!cwd) return undefined;
  const { real, name } = await roots.locate(await meantPath(roots, cwd));
  if (!canEnter(real)) throw refusal("not_found", cwd, "is not a folder that can be entered, so nothing ran.");
  return real === roots.main ? undefined : { real, name: isAbsolute(name) ? name : `./${name}` };
}

function argumentProblem(args: BashArgs): string | undefined {
  if (args.command.includes("\0")) return "command cannot hold a NUL character. Make one with printf '\\0'.";
  for (const [name, value] of Object.entries(args.env ?? {})) {
    const problem = variableProblem(name, value);
    if (problem) return problem;
  }
  const bytes = Buffer.byteLength(asScript(args));
  if (bytes <= MAX_SCRIPT_BYTES) return undefined;
  return `command and env take ${bytes} bytes, and ${MAX_SCRIPT_BYTES} is the most. Put the long text in a file first.`;
}
