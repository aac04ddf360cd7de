import { sep } from "node:path";

/**
 * The real paths of the state folders that this process has opened. They hold the resume secret and the person's grants,
 * so every file tool keeps out of them, whether or not it was given the `state`.
 */
const folders = new Set<string>();

const holds = (folder: string, real: string): boolean =>
  real === folder || real.startsWith(folder.endsWith(sep) ? folder : folder + sep);

export function hideStateFolder(real: string): void {
  folders.add(real);
}

export function isInStateFolder(real: string): boolean {
  for (const folder of folders) if (holds(folder, real)) return true;
  return false;
}

export function stateFoldersUnder(real: string): string[] {
  return [...folders].filter((folder) => holds(real, folder));
}
