import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/**
 * The path of the first of these programs that is on the PATH, or at its absolute path. Where none is, it prints a note and returns nothing,
 * for `test.skipIf(!path)`. Under CI=true it throws instead, which fails the test file.
 */
export function needs(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const found = names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(isProgram);
  if (found) return found;
  const missing = `${names.join(" or ")} is not on the PATH`;
  if (process.env.CI === "true") throw new Error(`${missing}, and CI=true allows no skipped test.`);
  // Not console.warn, which vitest may leave out for a file whose tests are all skipped.
  process.stderr.write(`SKIPPED: ${missing}, so the tests that need it do not run.\n`);
  return undefined;
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
