import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../support/pair.js";
import { failure, folderWith, startWorkspace } from "./workspace.js";

const PROJECT = {
  ".gitignore": "*.log\nbuild/\n/src/made.ts\n!keep.log\n",
  "src/.gitignore": "local.ts\n",
  ...Object.fromEntries(
    [".env", "a.ts", "x.log", "keep.log", "build/b.ts", "src/c.ts", "src/made.ts", "src/local.ts", "src/y.log"].map(
      (name) => [name, "needle\n"],
    ),
  ),
};

async function start(files = {}, options = {}) {
  const workspace = await startWorkspace(files, options);
  const lines = async (name: string, args: object) => (await workspace.call(name, args)).text.split("\n");
  return { ...workspace, lines };
}

test.each([
  ["outside", {}],
  ["inside", { "app/.git/config": "needle" }],
])(".gitignore is respected %s a repository, but not one from above it", async (_, git) => {
  const inner = Object.entries(PROJECT).map(([name, text]) => [`app/${name}`, text]);
  const root = join(folderWith({ ...Object.fromEntries(inner), ...git, ".gitignore": "a.ts\n" }), "app");
  const { lines, at } = await start({}, { root });
  mkdirSync(at("empty"));
  symlinkSync("a.ts", at("link"));
  expect(await lines("glob", { pattern: "*.ts" })).toEqual(["a.ts", "src/c.ts"]);
  expect(await lines("glob", { pattern: "*", path: "src" })).toEqual(["src/.gitignore", "src/c.ts"]);
  expect(await lines("grep", { pattern: "needle", output_mode: "files" })).toEqual([
    ".env",
    "a.ts",
    "keep.log",
    "src/c.ts",
  ]);
  expect(await lines("grep", { pattern: "needle", glob: "*.log" })).toEqual(["keep.log:1:needle"]);
  expect(await lines("list", {})).toEqual([
    ...["empty/", "src/", ".env", ".gitignore", "a.ts", "keep.log", "link -> a.ts", ""],
    expect.stringMatching(/^\[Left out as ignored by git: [23]\./),
  ]);
  expect(await lines("list", { path: "build" })).toEqual(["b.ts"]);
  expect(await lines("glob", { pattern: "*.log", include_ignored: true })).toEqual(["keep.log", "src/y.log", "x.log"]);
  expect(await lines("list", { include_ignored: true })).toContain("build/");
});

test("globs match as people write them", async () => {
  const names = ["a.ts", "app/(shop)/[id].tsx", "src/b.js", "src/deep/c.ts", "src/line\nbreak.md"];
  const { lines } = await start(Object.fromEntries(names.map((name) => [name, ""])));
  const found = {
    "./*.ts": ["a.ts"],
    "src/*.{js,ts}": ["src/b.js"],
    "src/**/*.ts": ["src/deep/c.ts"],
    "src/deep/": ["src/deep/c.ts"],
    "app/(shop)/[id].tsx": ["app/(shop)/[id].tsx"],
    "[!a].ts": ["src/deep/c.ts"],
    "!*.{ts,tsx,md}": ["src/b.js"],
    "*.md": ['"src/line\\nbreak.md"'],
    "*.none": [expect.stringContaining("No files match")],
  };
  for (const [pattern, paths] of Object.entries(found))
    expect(await lines("glob", { pattern }), pattern).toEqual(paths);
});

test("grep gives context, counts, plain text and any case, and explains a bad pattern", async () => {
  const { lines, call } = await start({ a: "one\nf(x)\nthree\nF(X)\n" });
  expect(await lines("grep", { pattern: "f(x)", literal: true, context: 1 })).toEqual([
    "a-1-one",
    "a:2:f(x)",
    "a-3-three",
  ]);
  expect(await lines("grep", { pattern: "^f", ignore_case: true, output_mode: "count" })).toEqual(["a:2"]);
  expect(await lines("grep", { pattern: "none", path: "a" })).toEqual(["[No matches.]"]);
  for (const [pattern, message] of [
    ["f(", "unclosed group"],
    ["a\nb", "line by line"],
    ["(?=a)", "look-around"],
  ]) {
    expect((await call("grep", { pattern })).error).toMatchObject({
      code: "invalid_arguments",
      message: expect.stringContaining(message),
    });
  }
  expect(await call("list", { path: "a" })).toMatchObject(failure("not_a_folder", "Use read"));
  expect(await call("grep", { pattern: "a", path: "none" })).toMatchObject(failure("not_found", "does not exist"));
});

test("grep reads files as Windows saves them, and a named file in any form that read takes", async () => {
  const text = "café\r\n";
  const found = { bom: `\ufeff${text}`, crlf: text, utf16: Buffer.from(`\ufeff${text}`, "utf16le") };
  const named = { cr: "café\rx\r", legacy: Buffer.from(text, "latin1"), unmarked: Buffer.from(text, "utf16le") };
  const { lines } = await start({ ...found, ...named });
  const hits = await lines("grep", { pattern: "^café$" });
  expect(hits).toEqual(expect.arrayContaining(Object.keys(found).map((name) => `${name}:1:café`)));
  expect(await lines("grep", { pattern: "caf", glob: "legacy" })).toEqual(["legacy:1:café"]);
  for (const path of Object.keys(named))
    expect(await lines("grep", { pattern: "^café$", path })).toEqual([`${path}:1:café`]);
});

test("binary files and pipes do not disturb a search", async () => {
  const { lines, call, at } = await start({ a: `needle\n${"x\n".repeat(100_000)}\0`, b: "\0needle", c: "needle" });
  execFileSync("mkfifo", [at("pipe")]);
  expect(await lines("grep", { pattern: "needle" })).toEqual(["a:1:needle", "c:1:needle"]);
  expect(await call("grep", { pattern: "needle", path: "pipe" })).toMatchObject(failure("not_a_file", "named pipe"));
});

test("no pattern or path becomes a flag, and ripgrep's own settings are not read", async () => {
  const { lines, at } = await start({
    "--files/-v": "--version\n",
    "-": "--version\n",
    ".rgignore": "*\n",
    rc: "--invert-match\n",
  });
  vi.stubEnv("RIPGREP_CONFIG_PATH", at("rc"));
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await lines("grep", { pattern: "--version", path: "--files", glob: "-v" })).toEqual([
    "--files/-v:1:--version",
  ]);
  expect(await lines("grep", { pattern: "--version", path: "-" })).toEqual(["-:1:--version"]);
  expect(await lines("glob", { pattern: "-v" })).toEqual(["--files/-v"]);
});

test("neither a symlink nor a glob leads out of the root", async () => {
  const outer = folderWith({ "app/a": "", "other/key": "secret" });
  const { call, at } = await start({}, { root: join(outer, "app") });
  symlinkSync("../other", at("folder"));
  symlinkSync("../other/key", at("key"));
  expect((await call("grep", { pattern: "secret", include_ignored: true })).text).toBe("[No matches.]");
  for (const pattern of ["folder/*", "**/key", "{..,x}/other/*"])
    expect((await call("glob", { pattern })).text).toMatch(/^\[No files/);
  for (const pattern of ["../other/*", `${outer}/**`])
    expect((await call("glob", { pattern })).error.code).toBe("invalid_arguments");
});

test("results are capped by count and by size, and say so only then", async () => {
  const { lines, call } = await start({ a: "x\n", b: "x\n", c: `${"y".repeat(5000)}\n`.repeat(200) });
  expect(await lines("list", { limit: 2 })).toEqual(["a", "b", "", expect.stringContaining("Only 2 of 3 entries")]);
  expect(await lines("glob", { pattern: "*", limit: 2 })).toEqual([
    "a",
    "b",
    "",
    expect.stringContaining("there are more"),
  ]);
  expect(await lines("grep", { pattern: "x", limit: 1 })).toEqual([
    "a:1:x",
    "",
    expect.stringContaining("there is more"),
  ]);
  expect(await lines("grep", { pattern: "x", limit: 2 })).toEqual(["a:1:x", "b:1:x"]);
  const { output } = await call("grep", { pattern: "y", limit: 1000 });
  expect(output).toMatch(/^c:1:y{500} \[.*there is more/s);
  expect(output.length).toBeLessThan(28_000);
});

test("a glob that would take hours to match is refused", async () => {
  const { call } = await start({ ["a".repeat(200)]: "" });
  expect((await call("glob", { pattern: `${"*a".repeat(20)}b` })).error.message).toContain("takes too long");
});

test.runIf(existsSync("/proc/self"))("cancelling a search ends ripgrep", async () => {
  const { call, at, root } = await start({ a: "x" });
  // ripgrep waits for ever to read its rules from a pipe.
  execFileSync("mkfifo", [at(".gitignore")]);
  const running = () => processesIn(root);
  const cancel = new AbortController();
  const outcome = call("grep", { pattern: "x" }, { signal: cancel.signal });
  await until(() => expect(running()).toHaveLength(1));
  cancel.abort();
  expect((await outcome).error.code).toBe("cancelled");
  await until(() => expect(running()).toEqual([]));
});

function processesIn(folder: string) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === folder;
    } catch {
      return false;
    }
  });
}
