import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/run-example.js";

const { compilerOptions } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8"));

test.each(["ai", "ai7"])("the types fit the official SDKs and %s without casts", (ai) => {
  const folder = mkdtempSync(join(tmpdir(), "toolferry-types-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const mapped = Object.entries({ ...compilerOptions.paths, ai: [`node_modules/${ai}/dist/index.d.ts`] });
  const paths = Object.fromEntries(mapped.map(([name, [path]]: any) => [name, [join(ROOT, path)]]));
  const config = {
    compilerOptions: { ...compilerOptions, paths, typeRoots: [join(ROOT, "node_modules/@types")] },
    files: [join(ROOT, "test/adapters/types/fit.ts")],
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), "-p", folder];
  const { status, stdout } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});

test.each(["adapters/anthropic", "adapters/openai", "adapters/gemini", "index"])("%s loads no SDK", async (entry) => {
  const options = { bundle: true, write: false, metafile: true, platform: "node", packages: "external" } as const;
  const { metafile } = await build({ ...options, entryPoints: [join(ROOT, `server/${entry}.ts`)] });
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(imported.length).toBeGreaterThan(0);
  expect(imported.filter((path) => /^(ai|openai|@anthropic-ai|@google|@ai-sdk)\b/.test(path))).toEqual([]);
});
