// Compiles the package into dist/. npm also runs this when toolferry is installed from git.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const typescript = createRequire(import.meta.url).resolve("typescript/package.json");
const tsc = join(dirname(typescript), read(typescript).bin.tsc);

rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
chmodSync(read("package.json").bin.toolferry, 0o755);
