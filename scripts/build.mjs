// Compiles the package into dist/. npm also runs this when toolferry is installed from git.
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc("-p", "tsconfig.build.json");
chmodSync(JSON.parse(readFileSync("package.json", "utf8")).bin.toolferry, 0o755);

// The console ships as one module of finished assets, in place of its source and of the code that bundles it.
const { loadAssets } = await import("../dist/cli/console/assets.js");
const assets = await loadAssets(resolve("cli/console/page"));
writeFileSync("dist/cli/console/assets.js", `export const loadAssets = async () => (${JSON.stringify(assets)});\n`);
rmSync("dist/cli/console/page", { recursive: true });
