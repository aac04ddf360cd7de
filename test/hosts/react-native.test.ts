import { build } from "esbuild";
import { expect, test } from "vitest";
import { projectWith, SLOW } from "./packed.js";

test("the client builds with React Native's conditions, and needs none of Node's modules", SLOW, async () => {
  const contents = 'export * as client from "toolferry/client"; export * as protocol from "toolferry/protocol";';
  const { metafile, warnings, outputFiles } = await build({
    stdin: { contents, resolveDir: await projectWith() },
    bundle: true,
    // As Metro resolves: it has no "node" condition, and reads the `browser` field.
    platform: "browser",
    conditions: ["react-native"],
    mainFields: ["react-native", "browser", "main"],
    format: "cjs",
    metafile: true,
    write: false,
  });
  expect(warnings).toEqual([]);
  expect(Object.values(metafile.outputs).flatMap(({ imports }) => imports)).toEqual([]);
  expect(outputFiles[0].text).toContain("toolferry.v1.msgpack");
  expect(outputFiles[0].text).not.toContain("utf8Slice");
  expect(outputFiles[0].text).not.toContain("import.meta");
});
