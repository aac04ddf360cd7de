import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ENTRIES, projectWith, run, SLOW } from "./packed.js";

// The project's own TypeScript no longer has the older `moduleResolution`. API Extractor's has.
const require = createRequire(import.meta.url);
const OLDER_TSC = createRequire(require.resolve("@microsoft/api-extractor")).resolve("typescript/bin/tsc");

test.each([
  ["commonjs", "node10"],
  ["nodenext", "nodenext"],
])("a CommonJS project compiles with module %s and moduleResolution %s, and runs", SLOW, async (module, resolution) => {
  const cwd = await projectWith("ai", "@types/node");
  const everyEntry = ENTRIES.map((name, n) => `export * as entry${n} from "${name}";`);
  writeFileSync(join(cwd, "entries.ts"), everyEntry.join("\n"));
  const flags = ["--strict", "--skipLibCheck", "--esModuleInterop", "--target", "es2022", "--types", "node"];
  if (resolution === "node10") flags.push("--ignoreDeprecations", "6.0");
  const compile = [OLDER_TSC, ...flags, "--module", module, "--moduleResolution", resolution, "typed.ts", "entries.ts"];
  expect((await run(process.execPath, compile, { cwd }).catch((failure) => failure)).stdout).toBe("");
  const { stdout } = await run(process.execPath, ["--require", "./entries.js", "typed.js"], { cwd });
  expect(stdout).toBe("Hello, ADA\n");
});
