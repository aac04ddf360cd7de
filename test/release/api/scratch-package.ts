import { mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../support/run-example.js";

/** An empty folder from which this project's dependencies can be imported. */
export function scratchPackage() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-api-")));
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"), "junction");
  return { root, remove: () => rmSync(root, { recursive: true }) };
}
