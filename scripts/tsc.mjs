import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const manifest = createRequire(import.meta.url).resolve("typescript/package.json");
const program = join(dirname(manifest), JSON.parse(readFileSync(manifest, "utf8")).bin.tsc);

/** Runs the compiler, which prints its own errors, and throws if it fails. */
export function tsc(...args) {
  execFileSync(process.execPath, [program, ...args], { stdio: "inherit" });
}

/** Runs the compiler, and returns what it printed. */
export function tscOutput(...args) {
  return execFileSync(process.execPath, [program, ...args], { encoding: "utf8", maxBuffer: Infinity });
}
