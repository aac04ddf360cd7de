import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const SCRIPT = fileURLToPath(new URL("../../scripts/lint-imports.mjs", import.meta.url));
const paths = { "toolferry/server": ["./server/index.ts"] };
const TSCONFIG = JSON.stringify({ compilerOptions: { module: "nodenext", types: [], lib: ["es5"], paths } });

const importing = (...specifiers: string[]) => specifiers.map((specifier) => `import "${specifier}";`).join("\n");
/** Files that each import the next, and the last the first. */
const ring = (folder: string, names: string[]) =>
  Object.fromEntries(names.map((name, i) => [`${folder}/${name}.ts`, importing(`./${names.at(i - 1)}.js`)]));

const CLEAN = {
  "protocol/frames.ts": "export {};",
  "base/codec/json.ts": importing("../../protocol/frames.js"),
  "server/hook/call.ts": importing("../../base/codec/json.js"),
  "server/store/store.ts": "export {};",
  "server/spans.ts": importing("./hook/call.js"),
  "server/index.ts": importing("./spans.js", "./store/store.js"),
  "client/process/tree.ts": "export {};",
  "client/os/shell.ts": importing("../process/tree.js"),
  "entries/os.ts":
    '// A comment.\nexport * from "../client/os/shell.js";\nexport type {} from "../client/os/shell.js";',
  "examples/demo.ts": importing("toolferry/server"),
  "base/quoting.ts": '// import "../server/index.js";\nexport const text = `import "../server/index.js"`;',
  ...ring("server/pipeline", ["a", "b", "c"]),
};

function lint(files: Record<string, string>) {
  const cwd = mkdtempSync(join(tmpdir(), "toolferry-imports-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, text] of Object.entries({ "tsconfig.json": TSCONFIG, ...files })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  const { status, stderr } = spawnSync(process.execPath, [SCRIPT], { cwd, encoding: "utf8" });
  return { status, problems: stderr.split(/\n(?! )/).filter(Boolean) };
}

test("imports that point down pass, and so does a cycle of three files in one folder", () => {
  expect(lint(CLEAN)).toEqual({ status: 0, problems: [] });
});

test("every form of import counts", () => {
  const forms = [
    'import { a } from "../server/index.js";',
    "import type { A } from '../server/index.js';",
    'export type { A } from "../server/index.js";',
    'export * from "../server/index.js";',
    'export const load = () => import("../server/index.js");',
    'export type A = typeof import("../server/index.js");',
  ];
  const { status, problems } = lint({
    ...CLEAN,
    ...Object.fromEntries(forms.map((form, i) => [`base/${i}.ts`, form])),
  });
  expect(status).toBe(1);
  expect(problems.sort()).toEqual(
    forms.map((_, i) => `base/${i}.ts: it imports server/index.ts, but server/* is above base.`),
  );
});

test.each<[string, Record<string, string>, string]>([
  ["a neighbour", { "server/hook/x.ts": importing("../store/store.js") }, "server/store is beside server/hook"],
  ["a client's neighbour", { "client/terminal/x.ts": importing("../os/shell.js") }, "is beside client/terminal"],
  ["the other side", { "client/x.ts": importing("../server/hook/call.js") }, "never import each other"],
  ["the package's name", { "cli/x.ts": importing("toolferry/server") }, '"toolferry/server" by a relative path'],
  ["code in an entry point", { "entries/x.ts": "export const x = 1;" }, "may only re-export"],
  ["a folder without a layer", { "server/misc/x.ts": "export {};" }, "not in the table of layers"],
  ["a cycle of four", ring("base", ["a", "b", "c", "d"]), "more than 3 files:\n  base/a.ts\n  base/b.ts"],
  [
    "a cycle across folders",
    { "base/a.ts": importing("./codec/b.js"), "base/codec/b.ts": 'import type {} from "../a.js";' },
    "crosses folders:\n  base/a.ts\n  base/codec/b.ts",
  ],
])("%s is refused", (_, files, problem) => {
  expect(lint({ ...CLEAN, ...files })).toEqual({ status: 1, problems: [expect.stringContaining(problem)] });
});

test("a project in which no import is found does not pass", () => {
  const { status, problems } = lint({ "base/a.ts": "export {};" });
  expect([status, problems.join()]).toEqual([1, expect.stringContaining("listed no imports")]);
});
