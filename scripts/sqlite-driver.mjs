// Fetches or compiles better-sqlite3's binary, which the tests need. Its own install script is denied in
// package.json, because npm also installs development dependencies when someone installs toolferry from git.
// Optimising takes most of the compiler's time and only the benchmarks need it, so they pass --optimised.
import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";

const DRIVER = "node_modules/better-sqlite3";
/** Marks a binary that was compiled without optimisation. node-gyp empties this folder before it compiles. */
const UNOPTIMISED = `${DRIVER}/build/unoptimised`;

const { optimised } = parseArgs({ options: { optimised: { type: "boolean" } } }).values;
const installingFromGit = process.env._PACOTE_NO_PREPARE_ !== undefined;
// In a process of its own, since a binary for another version of Node can crash whatever loads it.
const loads = () => spawnSync(process.execPath, ["-e", 'new (require("better-sqlite3"))(":memory:")']).status === 0;

function install() {
  console.log("Installing the SQLite driver. Where no prebuilt binary can be fetched, it is compiled.");
  const flags = optimised ? {} : { CFLAGS: "-O0", CXXFLAGS: "-O0" };
  const env = { ...process.env, ...flags, JOBS: "max" };
  spawnSync("npm run install", { cwd: DRIVER, env, shell: true, stdio: ["ignore", "ignore", "inherit"] });
  if (!loads()) console.warn("The SQLite driver could not be installed, so the tests that need it will fail.");
  else if (!optimised && existsSync(`${DRIVER}/build/Makefile`)) writeFileSync(UNOPTIMISED, "");
}

if (!installingFromGit && (!loads() || (optimised && existsSync(UNOPTIMISED)))) install();
