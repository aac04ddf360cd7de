import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT } from "../support/run-example.js";
import { compileFit } from "./types/compile-fit.js";

test("the types fit the official SDKs and AI SDK 6 without casts", () => {
  expect(compileFit("node_modules/ai")).toEqual({ status: 0, stdout: "" });
});

test.each(["adapters/anthropic", "adapters/openai", "adapters/gemini", "index"])("%s loads no SDK", async (entry) => {
  const options = { bundle: true, write: false, metafile: true, platform: "node", packages: "external" } as const;
  const { metafile } = await build({ ...options, entryPoints: [join(ROOT, `server/${entry}.ts`)] });
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(imported.length).toBeGreaterThan(0);
  expect(imported.filter((path) => /^(ai|openai|@anthropic-ai|@google|@ai-sdk)\b/.test(path))).toEqual([]);
});
