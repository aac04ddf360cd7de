import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { inject, onTestFinished } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import lock from "../../package-lock.json" with { type: "json" };
import tsconfig from "../../tsconfig.build.json" with { type: "json" };
import { ROOT } from "../support/run-example.js";

export const run = promisify(execFile);

/** For a test that may have to build the package first, or start Wine. It only catches hangs. */
export const SLOW = { timeout: 300_000 };

const SOURCES = [...tsconfig.include, "scripts", "package.json", "tsconfig.json", "tsconfig.build.json"];

/** What npm installs with the package. Node for Windows does not follow links, so this has the indirect ones too. */
const INSTALLED = Object.entries<any>(lock.packages)
  .filter(([path, { dev, devOptional }]) => path.lastIndexOf("node_modules/") === 0 && !dev && !devOptional)
  .map(([path]) => path.slice("node_modules/".length))
  .filter((name) => existsSync(join(ROOT, "node_modules", name)));

/** The folder of the unpacked tarball. The first worker to ask builds and packs the source, and the others wait. */
async function unpacked(): Promise<string> {
  const folder = join(dirname(inject("transpiled")), "packed");
  const done = join(folder, "done");
  if (mkdirSync(folder, { recursive: true })) {
    try {
      for (const name of SOURCES) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
      symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
      await run(process.execPath, ["scripts/build.mjs"], { cwd: folder });
      await run("npm", ["pack", "--ignore-scripts", "--silent"], { cwd: folder });
      await run("tar", ["-xf", `toolferry-${manifest.version}.tgz`], { cwd: folder });
    } finally {
      writeFileSync(done, "");
    }
  }
  while (!existsSync(done)) await setTimeout(50);
  return join(folder, "package");
}

/** An empty folder outside the checkout, until the test ends. */
export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-host-")));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Gives a project's `node_modules` a link to `target`, unless it has something of that name. */
export function linkInto(project: string, name: string, target = join(ROOT, "node_modules", name)): void {
  const link = join(project, "node_modules", name);
  mkdirSync(dirname(link), { recursive: true });
  if (!existsSync(link)) symlinkSync(target, link);
}

/** Puts the packed package and its dependencies in a project's `node_modules`. */
export async function installPacked(project: string): Promise<void> {
  cpSync(await unpacked(), join(project, "node_modules/toolferry"), { recursive: true });
  for (const name of INSTALLED) linkInto(project, name);
}

/** A user's project: the files of `programs/`, and the packed package with its dependencies and `more` packages. */
export async function projectWith(...more: string[]): Promise<string> {
  const project = scratchFolder();
  await installPacked(project);
  cpSync(join(ROOT, "test/hosts/programs"), project, { recursive: true });
  writeFileSync(join(project, "package.json"), "{}");
  for (const name of more) linkInto(project, name);
  return project;
}

/** The names by which the package's entries are imported. */
export const ENTRIES = Object.keys(manifest.exports)
  .filter((subpath) => subpath !== "./package.json")
  .map((subpath) => subpath.replace(".", "toolferry"));
