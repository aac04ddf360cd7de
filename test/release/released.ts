// The released build, from the archive that make/build.ts wrote. The archive is committed because a shallow clone or a
// source archive has no history to build it from.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

/** The folder that holds the release's build and the stores that it wrote. */
export const FIXTURES = join(import.meta.dirname, "0.1.0");

/** Under node_modules, where the bundle finds the store drivers and ripgrep. */
const CACHE = join(import.meta.dirname, "../../node_modules/.cache");

function unpack(archive: Buffer): string {
  const folder = join(CACHE, `toolferry-release-${createHash("sha256").update(archive).digest("hex").slice(0, 16)}`);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const partial = mkdtempSync(`${folder}-`);
  execFileSync("tar", ["-xzf", "-"], { cwd: partial, input: archive });
  try {
    renameSync(partial, folder);
  } catch (error) {
    // Another test file may have unpacked the archive at the same time.
    rmSync(partial, { recursive: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}

/** The unpacked release: its package.json, its declarations in dist/, api/cli.md and exports.json. */
export const RELEASED_ROOT = unpack(readFileSync(join(FIXTURES, "build.tar.gz")));

/** The release's entries `protocol`, `server`, `client`, `os`, `sqlite` and `redis`. */
export const released = createRequire(import.meta.url)(join(RELEASED_ROOT, "bundle.cjs"));
