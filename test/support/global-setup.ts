import { mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import type { TestProject } from "vitest/node";
import { embedConsole } from "../../scripts/embed-console.mjs";
import tsconfig from "../../tsconfig.build.json" with { type: "json" };
import { ROOT } from "./run-example.js";
import { UNBUNDLED_MANIFEST } from "./unbundled.js";

/** Makes the JavaScript that `transpiled` points to, laid out as the package is, so that its public names resolve. */
export default async function setup(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), "toolferry-transpiled-"));
  // Not as a teardown, which vitest would never get if the source had a syntax error.
  process.once("exit", () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "package.json"), UNBUNDLED_MANIFEST);
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
  const outdir = join(folder, "dist");
  await transpile(outdir);
  project.onTestsRerun(() => transpile(outdir));
  project.provide("transpiled", outdir);
}

async function transpile(outdir: string) {
  const entryPoints = [...tsconfig.include, "test"].flatMap(modulesIn);
  await build({ entryPoints, absWorkingDir: ROOT, outbase: ROOT, outdir, target: "es2022" });
  await embedConsole(outdir);
}

function modulesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : modulesIn(path);
    return /(?<!\.test|\.d)\.ts$/.test(path) ? path : [];
  });
}
