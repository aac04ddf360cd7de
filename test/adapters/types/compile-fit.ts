import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratchProject } from "../../docs/scratch-project.js";
import { ROOT } from "../../support/run-example.js";

/** Compiles fit.ts with the AI SDK that is installed at `ai`, a path from the project's root. */
export function compileFit(ai: string) {
  const { compilerOptions } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8"));
  const mapped = Object.entries({ ...compilerOptions.paths, ai: [`${ai}/dist/index.d.ts`] });
  const paths = Object.fromEntries(mapped.map(([name, [path]]: any) => [name, [join(ROOT, path)]]));
  const config = {
    compilerOptions: { ...compilerOptions, paths, typeRoots: [join(ROOT, "node_modules/@types")] },
    files: [join(ROOT, "test/adapters/types/fit.ts")],
  };
  const folder = scratchProject({ "tsconfig.json": JSON.stringify(config) });
  const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), "-p", folder];
  const { status, stdout } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
  return { status, stdout };
}
