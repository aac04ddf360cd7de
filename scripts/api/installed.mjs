import { copyFileSync, cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tsc } from "../tsc.mjs";

const BROWSER_ENTRIES = ["protocol", "client"];

/**
 * Builds the package into `folder`, beside only the packages that a user has, and compiles its declarations there
 * as a user's compiler would. Returns each entry's name and declaration file. With `built`, dist/ is copied instead.
 */
export function buildAsInstalled(root, folder, { built } = {}) {
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.entries(manifest.exports)
    .filter(([, target]) => target.types)
    .map(([subpath, { types }]) => ({ name: subpath.slice(2), types: join(folder, types) }));
  const install = (name) => {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, "node_modules", name), link, "junction");
  };
  const compile = (fits, options) => {
    const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "es2022", ...options };
    const files = entries.filter(({ name }) => fits(name)).map(({ types }) => types);
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    tsc("-p", folder);
  };

  if (built) cpSync(join(root, "dist"), join(folder, "dist"), { recursive: true });
  else tsc("-p", join(root, "tsconfig.build.json"), "--outDir", join(folder, "dist"));
  copyFileSync(join(root, "package.json"), join(folder, "package.json"));
  for (const name of Object.keys(manifest.dependencies)) install(name);
  compile((name) => BROWSER_ENTRIES.includes(name), { lib: ["es2022", "dom"], types: [] });
  install("@types/node");
  compile((name) => name !== "ai-sdk", { lib: ["es2022"], types: ["node"] });
  install("ai");
  return entries;
}
