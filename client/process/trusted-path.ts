import { realpathSync } from "node:fs";
import { delimiter, isAbsolute, join, sep } from "node:path";

/** The real paths of the folders that sandboxed commands of this process may write to. */
const untrusted = new Set<string>();

export function distrustFolder(real: string): void {
  untrusted.add(real);
}

/**
 * The `PATH` on which the host finds the programs that it runs for itself. It leaves out the folders where a sandboxed
 * command could put one, such as the project's node_modules/.bin, which npx adds.
 */
export function trustedPath(): string | undefined {
  const { PATH } = process.env;
  return untrusted.size === 0 ? PATH : PATH?.split(delimiter).filter(isTrusted).join(delimiter) || undefined;
}

function isTrusted(folder: string): boolean {
  if (!isAbsolute(folder)) return false;
  try {
    const paths = [folder, realpathSync.native(folder)].map((path) => join(path, sep));
    return ![...untrusted].some((writable) => paths.some((path) => path.startsWith(join(writable, sep))));
  } catch {
    return false;
  }
}
