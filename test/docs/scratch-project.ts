import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { ROOT } from "../support/run-example.js";

/** A folder outside the checkout that holds these files and finds the project's dependencies, until the test ends. */
export function scratchProject(files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), "toolferry-docs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}
