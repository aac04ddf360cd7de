import { existsSync } from "node:fs";
import { join } from "node:path";
import { needs } from "./needs.js";
import { ROOT } from "./run-example.js";

// npm's bun has its program in a package for each platform. Its install script only moves the program from there.
const PLATFORM = `${process.platform}-${process.arch.replace("arm64", "aarch64")}`;
const PLACES = [`@oven/bun-${PLATFORM}/bin/bun`, "bun/bin/bun.exe"].map((path) => join(ROOT, "node_modules", path));

/** Undefined where there is none: `test.skipIf(!BUN)`. */
export const BUN = PLACES.find(existsSync) ?? needs("bun");
