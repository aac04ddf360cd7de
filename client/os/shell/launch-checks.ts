import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { ToolError, type ToolErrorOptions } from "../../../protocol/tool-error.js";
import { trustedPath } from "../../process/trusted-path.js";

/** The failure of a command that could not be started. Unlike a `tool_error`, it says that nothing ran. */
export function notStarted(message: string, options: Pick<ToolErrorOptions, "category" | "cause">): ToolError {
  return new ToolError(message, { code: "unavailable", ran: "no", retryable: false, ...options });
}

/** Refuses a working folder that is not there. */
export function checkFolder(folder: string): void {
  if (canEnter(folder)) return;
  const message = `No command can run: ${folder} is not a folder that can be entered. Tell the user.`;
  throw notStarted(message, { category: "not_found" });
}

/** The bash to run. It is looked up on the host's `PATH`, so that a call's `env` cannot choose another program. */
export function locateBash(bashPath: string | undefined): string | undefined {
  return (bashPath ? [bashPath] : usualPlaces()).find(isExecutable);
}

/** Like `locateBash`, but refuses the command if there is no bash. */
export function findBash(bashPath: string | undefined): string {
  const found = locateBash(bashPath);
  if (found) return found;
  const remedy = process.platform === "win32" ? "install Git for Windows" : "install it";
  const message = bashPath
    ? `No command can run: the host's bashPath option, ${bashPath}, is not an executable file. Tell the user.`
    : `No command can run: bash was not found. Ask the user to ${remedy}, or to set the bashPath option.`;
  throw notStarted(message, { category: "not_found" });
}

/** A program on the host's `PATH`. */
export function locateProgram(name: string): string | undefined {
  return pathFolders()
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

/** A relative `PATH` entry could find a program that the project, or the model, put there. */
const pathFolders = (): string[] => (trustedPath() ?? "").split(delimiter).filter((folder) => isAbsolute(folder));

function usualPlaces(): string[] {
  const { ProgramFiles, LOCALAPPDATA } = process.env;
  const folders = pathFolders();
  if (process.platform !== "win32") return [...folders, "/bin", "/usr/bin"].map((folder) => join(folder, "bash"));
  // The bash.exe on Windows' own PATH starts WSL, which has other paths and programs.
  const installs = [
    ...folders.filter((folder) => isExecutable(join(folder, "git.exe"))).map((folder) => join(folder, "..")),
    ...(ProgramFiles ? [join(ProgramFiles, "Git")] : []),
    ...(LOCALAPPDATA ? [join(LOCALAPPDATA, "Programs", "Git")] : []),
  ];
  return installs.map((install) => join(install, "bin", "bash.exe"));
}

export const canEnter = (path: string): boolean => isUsable(path, "isDirectory");

const isExecutable = (path: string): boolean => isUsable(path, "isFile");

function isUsable(path: string, kind: "isFile" | "isDirectory"): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path)[kind]();
  } catch {
    return false;
  }
}
