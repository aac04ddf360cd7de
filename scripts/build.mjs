// Compiles the package into dist/. npm also runs this when toolferry is installed from git.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const typescript = createRequire(import.meta.url).resolve("typescript/package.json");
const tsc = join(dirname(typescript), read(typescript).bin.tsc);

rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json"], { stdio: "inherit" });
chmodSync(read("package.json").bin.toolferry, 0o755);

// The console ships as one module of finished assets, in place of its source and of the code that bundles it.
const { loadAssets } = await import("../dist/cli/console/assets.js");
const assets = await loadAssets(resolve("cli/console/page"));
writeFileSync("dist/cli/console/assets.js", `export const loadAssets = async () => (${JSON.stringify(assets)});\n`);
rmSync("dist/cli/console/page", { recursive: true });
