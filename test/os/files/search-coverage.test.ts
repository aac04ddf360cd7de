import { execFileSync } from "node:child_process";
import { existsSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { createMultibyteEncoder } from "@exodus/bytes/multi-byte.js";
import { expect, test } from "vitest";
import { needs } from "../../support/needs.js";
import { folderWith, startWorkspace } from "./workspace.js";

const git = needs("git");

test("a long line is cut around its match, in a folder and in a named file", async () => {
  const line = `${"é😀".repeat(300)}needle${"z".repeat(900)}`;
  const { call } = await startWorkspace({ a: "needle\n", b: `before\n${line}\nafter\n`, c: "needle\n" });
  const cut = `b:2:[... omitted 700 characters] ${line.slice(700, 1200)} [... omitted end of long line]`;
  const grep = async (more: object) => (await call("grep", { pattern: "needle", ...more })).text.split("\n");
  expect(await grep({ context: 1 })).toEqual(["a:1:needle", "b-1-before", cut, "b-3-after", "c:1:needle"]);
  expect(await grep({ path: "b" })).toEqual([cut]);
  expect(await grep({ limit: 2 })).toEqual(["a:1:needle", cut, "", expect.stringContaining("there is more")]);
});

test("a folder is searched in every form that read takes", async () => {
  const text = "one\ncafé\nthree\n";
  const files = {
    "a/cr": text.replaceAll("\n", "\r"),
    "a/decomposed": text.normalize("NFD"),
    "a-legacy": Buffer.from(text.trim(), "latin1"),
    plain: text,
    utf16be: Buffer.from(text, "utf16le").swap16(),
    utf16le: Buffer.from(text, "utf16le"),
  };
  const { call } = await startWorkspace({ ...files, gbk: createMultibyteEncoder("gbk")("// 计算两个数的和\n") });
  const grep = async (more: object) =>
    (await call("grep", { pattern: "^café$", ...more })).text.normalize().split("\n");
  const names = Object.keys(files);
  expect(await grep({ context: 5 })).toEqual(names.flatMap((n) => [`${n}-1-one`, `${n}:2:café`, `${n}-3-three`]));
  expect(await grep({ output_mode: "files" })).toEqual(names);
  expect(await grep({ pattern: "^(one|three)$", output_mode: "count" })).toEqual(names.map((name) => `${name}:2`));
  expect(await grep({ pattern: "CAFÉ", ignore_case: true, glob: "*legacy" })).toEqual(["a-legacy:2:café"]);
  expect(await grep({ pattern: "两个" })).toEqual(["gbk:1:// 计算两个数的和"]);
  expect(await grep({ limit: 2 })).toEqual(["a/cr:2:café", "a/decomposed:2:café", "", expect.stringContaining("more")]);
});

test("no matches says what was not searched", async () => {
  const { call, at } = await startWorkspace({ "a.bin": "\0čaj", big: "", legacy: Buffer.from("\xe8aj", "latin1") });
  truncateSync(at("big"), 51 * 2 ** 20);
  const { text } = await call("grep", { pattern: "čaj" });
  for (const note of ["unsupported encoding: a.bin.", "guessed encoding: legacy.", "only as UTF-8 text: big."]) {
    expect(text).toContain(note);
  }
});

test("a search of a folder says that it leaves out unsaved buffers", async () => {
  const { call } = await startWorkspace({ a: "saved" }, { fileSystem: { readFile: async () => Buffer.from("typed") } });
  expect((await call("grep", { pattern: "typed" })).text).toContain("unsaved changes");
  expect((await call("grep", { pattern: "typed", path: "a" })).text).toBe("a:1:typed");
});

test.skipIf(!git)("a file that git tracks is found, although .gitignore names it", async () => {
  const names = ["a.log", "b.txt", "build/kept.js", "build/made.js", "gone.log", "other.log", "out/key"];
  const files = Object.fromEntries(names.map((name) => [name, "needle\n"]));
  const { call, root, at } = await startWorkspace({ ...files, ".gitignore": "*.log\nbuild/\nout\n" });
  const run = (...args: string[]) => execFileSync("git", args, { cwd: root, stdio: "ignore" });
  run("init");
  run("add", "--force", "a.log", "build/kept.js", "gone.log", "out/key");
  run("config", "core.fsmonitor", `touch ${at("ran")}`);
  rmSync(at("gone.log"));
  rmSync(at("out"), { recursive: true });
  symlinkSync(folderWith({ key: "needle\n" }), at("out"));

  const lines = async (name: string, args: object) => (await call(name, args)).text.split("\n");
  const found = ["a.log", "b.txt", "build/kept.js"];
  expect(await lines("grep", { pattern: "needle" })).toEqual(found.map((name) => `${name}:1:needle`));
  expect(await lines("grep", { pattern: "needle", path: "build", glob: "kept*" })).toEqual(["build/kept.js:1:needle"]);
  expect(await lines("glob", { pattern: "*" })).toEqual([".gitignore", ...found]);
  expect(await lines("glob", { pattern: "*.*[gts]", limit: 1 })).toEqual([
    "a.log",
    "",
    expect.stringContaining("more"),
  ]);
  expect(await lines("list", {})).toEqual(expect.arrayContaining(["build/", "a.log"]));
  expect(await lines("list", {})).not.toContain("other.log");
  expect(existsSync(at("ran"))).toBe(false);
});
