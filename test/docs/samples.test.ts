import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/run-example.js";
import { pages, parsePage } from "./pages.js";
import { scratchProject } from "./scratch-project.js";

const blocks = pages.flatMap((page) => page.blocks);

/** Compiles each sample as a module of its own, and gives the errors with their pages' paths and lines. */
function compile(samples: typeof blocks): string[] {
  const files = samples.map(({ language, code, line }, index) => [
    `${index}.${language}`,
    "\n".repeat(line - 1) + code,
  ]);
  const config = {
    extends: join(ROOT, "tsconfig.json"),
    compilerOptions: { jsx: "react-jsx" },
    include: ["*.ts", "*.tsx", join(ROOT, "test/docs/names.ts")],
  };
  const cwd = scratchProject({
    ...Object.fromEntries(files),
    "package.json": '{ "type": "module" }',
    "tsconfig.json": JSON.stringify(config),
  });
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd, encoding: "utf8" });
  return (stdout + stderr)
    .split(/\n(?! )/)
    .filter(Boolean)
    .map((error) => error.replace(/^(\d+)\.tsx?\((\d+),\d+\)/, (_, index, line) => `${samples[index].path}:${line}`))
    .sort();
}

test("every ts sample compiles against the source, and wrong ones beside them do not", () => {
  const wrong = parsePage(
    "wrong.md",
    [
      "```ts\ncreateToolServer({ timeout: 5 });\n```",
      '```ts\nawait conversation.dispatch({ id: "1", name: "a" }, { turnId: 7 });\n```',
      '```ts\nimport { nothing } from "toolferry/client";\n```',
    ].join("\n"),
  );
  expect(compile([...wrong.blocks, ...blocks.filter(({ language }) => /^tsx?$/.test(language))])).toEqual([
    expect.stringMatching(/^wrong\.md:2: .*'timeout'/),
    expect.stringMatching(/^wrong\.md:5: .*'number' is not assignable/),
    expect.stringMatching(/^wrong\.md:8: .*'nothing'/),
  ]);
});

test("no sample escapes the compiler by its label, by a comment or by being indented", () => {
  const known = ["ts", "tsx", "python", "sh", "text", "json", "jsonc", "jsonl", "md", "nginx", "ini", "xml", "yaml"];
  const escaping = blocks.filter(({ language, code }) => !known.includes(language) || /@ts-|\bas any\b/.test(code));
  expect(escaping.map(({ path, line }) => `${path}:${line}`)).toEqual([]);
  expect(pages.filter(({ prose }) => /```|\n\n {4}\S/.test(prose)).map(({ path }) => path)).toEqual([]);
});
