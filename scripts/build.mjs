// Compiles the package into dist/. npm also runs this when toolferry is installed from git.
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { embedConsole } from "./embed-console.mjs";
import { tsc } from "./tsc.mjs";

rmSync("dist", { recursive: true, force: true });
tsc("-p", "tsconfig.build.json");
chmodSync(JSON.parse(readFileSync("package.json", "utf8")).bin.toolferry, 0o755);
await embedConsole("dist");
