// Compiles the package into dist/. npm also runs this when toolferry is installed from git.
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { bundleForNode } from "./bundle-for-node.mjs";
import { embedConsole } from "./embed-console.mjs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc("-p", "tsconfig.build.json");
await embedConsole("dist");
const manifest = JSON.parse(readFileSync("package.json", "utf8"));
await bundleForNode(manifest);
chmodSync(manifest.bin.toolferry, 0o755);
