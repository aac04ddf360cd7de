// Fetches or compiles better-sqlite3's binary, which the tests need. Its own install script is denied in
// package.json, because npm also installs development dependencies when someone installs toolferry from git.
import { spawnSync } from "node:child_process";

const installingFromGit = process.env._PACOTE_NO_PREPARE_ !== undefined;
// In a process of its own, since a binary for another version of Node can crash whatever loads it.
const loads = () => spawnSync(process.execPath, ["-e", 'new (require("better-sqlite3"))(":memory:")']).status === 0;

if (!installingFromGit && !loads()) {
  console.log("Installing the SQLite driver. Where no prebuilt binary can be fetched, this takes a few minutes.");
  const options = { cwd: "node_modules/better-sqlite3", shell: true, stdio: ["ignore", "ignore", "inherit"] };
  spawnSync("npm run install", options);
  if (!loads()) console.warn("The SQLite driver could not be installed, so the tests that need it will fail.");
}
