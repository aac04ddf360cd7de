import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { checkString } from "../../../base/options.js";
import { ToolError } from "../../../protocol/tool-error.js";
import { trustedPath } from "../../process/trusted-path.js";

/** Resolves to ripgrep's path, or rejects with a message that says how to supply the program. */
export type FindRipgrep = () => Promise<string>;

const MISSING =
  "ripgrep, which list, glob and grep need, was not found. Ask the user to put rg on the PATH, " +
  "to install the package @vscode/ripgrep beside the host, or to set the host's ripgrepPath option.";

/** Looks at `ripgrepPath` if it is given, and otherwise in ripgrep's package and then on the `PATH`. */
export function ripgrepFinder(ripgrepPath: string | undefined): FindRipgrep {
  if (ripgrepPath !== undefined) {
    checkString("osTools: ripgrepPath", ripgrepPath);
    // ripgrep runs in the folder that is searched, so a relative path would find a program of the project's.
    if (!isAbsolute(ripgrepPath))
      throw new TypeError(`osTools: ripgrepPath must be an absolute path, not ${JSON.stringify(ripgrepPath)}.`);
  }
  const missing = ripgrepPath
    ? `The host's ripgrepPath option, ${ripgrepPath}, is not an executable file. Tell the user.`
    : MISSING;
  return async () => {
    for (const path of ripgrepPath ? [ripgrepPath] : [...(await inPackage()), ...onPath()])
      if (await isProgram(path)) return path;
    throw new ToolError(missing, { category: "unsupported" });
  };
}

/** The package throws as it loads in a bundle, and on a platform for which it has no binary. */
async function inPackage(): Promise<string[]> {
  try {
    const { rgPath } = await import("@vscode/ripgrep");
    // Electron cannot start a program inside its archive, and keeps programs in a folder beside the archive.
    return [rgPath.replace(/\.asar(?=[\\/])/, ".asar.unpacked")];
  } catch {
    return [];
  }
}

function onPath(): string[] {
  // A relative `PATH` entry could find a program that the project, or the model, put there.
  const folders = (trustedPath() ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, process.platform === "win32" ? "rg.exe" : "rg"));
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}
