import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { anyOf, literalSource } from "../../../base/paths/glob.js";
import { pathsMayMatch } from "../../../base/paths/rule-paths.js";
import { folderWith, startWorkspace } from "./workspace.js";

const withNeedle = (names: string[]) => Object.fromEntries(names.map((name) => [name, "needle\n"]));

test("glob, grep and a deny rule agree on what a glob covers", async () => {
  const [slug, optional, id] = ["app/[...slug]/p.tsx", "app/[[...all]]/p.tsx", "app/(shop)/[user-id]/p.tsx"];
  const [resume, shot, copy] = ["re\u0301sume\u0301.md", "Shot 9.41\u202fAM.png", "photo (1).png"];
  const names = [slug, optional, id, resume, shot, copy, "src/a.ts", "src/deep/b.js", "src/deep/c.ts"];
  const root = join(folderWith(withNeedle(names.map((name) => `c++ (old) [1]/${name}`))), "c++ (old) [1]");
  const { call } = await startWorkspace({}, { root });
  const found = {
    "app/[...slug]/*.tsx": [slug],
    "app/\\[...slug\\]/*.tsx": [slug],
    "**/[[...all]]/*": [optional],
    "app/(shop)/[user-id]/*.@(ts|tsx)": [id],
    "r\u00e9sum\u00e9*": [resume],
    "*9.41 AM*": [shot],
    "*(1).png": [copy],
    [`${root}/src/*.ts`]: ["src/a.ts"],
    [`file://${root}/src/a.ts`]: ["src/a.ts"],
    "app/../src/*.ts": ["src/a.ts"],
    "src\\deep\\*.js": ["src/deep/b.js"],
    '"*.js"': ["src/deep/b.js"],
    "*.{js}": ["src/deep/b.js"],
    "*.{md, js}": [resume, "src/deep/b.js"],
    "*.md,*.js": [resume, "src/deep/b.js"],
    "*.(md|js)": [resume, "src/deep/b.js"],
    "src/**.ts": ["src/a.ts", "src/deep/c.ts"],
    deep: ["src/deep/b.js", "src/deep/c.ts"],
    "deep/": ["src/deep/b.js", "src/deep/c.ts"],
    "**/deep": ["src/deep/b.js", "src/deep/c.ts"],
    "*/deep": ["src/deep/b.js", "src/deep/c.ts"],
    "{deep,other}": ["src/deep/b.js", "src/deep/c.ts"],
    "src/deep": ["src/deep/b.js", "src/deep/c.ts"],
  };
  for (const [glob, paths] of Object.entries(found)) {
    expect((await call("glob", { pattern: glob })).text.split("\n"), glob).toEqual(paths);
    expect((await call("grep", { pattern: "needle", glob, output_mode: "files" })).text.split("\n"), glob).toEqual(
      paths,
    );
    for (const path of paths) expect(pathsMayMatch({ path: glob }, { path: join(root, path) }), glob).toBe(true);
  }
});

test("any name can be written as a glob, and a deny rule on a folder's own name covers the folder", () => {
  const name = fc.string({ unit: fc.constantFrom(..."ab1.-,+@!$^ ()[]{}|\"'?&#"), minLength: 1, maxLength: 8 });
  const property = fc.property(name, (text) => {
    const folder = `app/${text}x`;
    expect(anyOf([`${literalSource(folder)}/*`]).test(`${folder}/a`)).toBe(true);
    expect(pathsMayMatch({ path: `${folder}/**` }, { path: `${folder}/a` })).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a glob goes through a link in its leading folders, and an empty result names other links", async () => {
  const outer = folderWith(withNeedle(["app/site/guide/a.md", "app/src/b.md", "lib/c.md", "other/d.md"]));
  const { call, at } = await startWorkspace({}, { root: join(outer, "app"), extraRoots: [join(outer, "lib")] });
  for (const [target, link] of Object.entries({
    site: "docs",
    "../lib": "lib",
    "../other": "out",
    "src/b.md": "B.txt",
  })) {
    symlinkSync(target, at(link));
  }
  const glob = async (pattern: string) => (await call("glob", { pattern })).text;
  expect(await glob("docs/**/*.md")).toBe("site/guide/a.md");
  expect(await glob("{docs,src}/**/*.md")).toBe("site/guide/a.md\nsrc/b.md");
  expect(await glob("lib/*.md")).toBe(join(outer, "lib/c.md"));
  expect(await glob(`${outer}/lib/*.md`)).toBe(join(outer, "lib/c.md"));
  expect(await glob("{lib,src}/*.md")).toBe("src/b.md\n\n[lib was not searched. Give it as path.]");
  expect(await glob("out/*.md")).toMatch(/^\[No files match\. \S+out\/ is outside the workspace/);
  expect(await glob("**/docs/**")).toMatch(/Symlinks are not followed.*docs/);
  expect(await glob("*.txt")).toMatch(/Symlinks are not followed.*B\.txt/);
  expect(await glob("*.MD")).toContain("differ only in case: site/guide/a.md, src/b.md.");
  expect((await call("grep", { pattern: "absent" })).text).toContain("unless you give one as path: lib.");
  expect((await call("grep", { pattern: "needle", glob: "*.py" })).text).toContain("No file matches glob.");
});

test.each([
  ["*.ts,!*.test.ts", ["a.ts", "lib/gen/c.ts"]],
  ["*.ts *.md !lib/** !*.test.ts", ["a.ts", "b.md"]],
  ["!*.md, !*.test.ts", ["a.ts", "lib/gen/c.ts", "wow !.txt"]],
  ["**/*.ts !gen", ["a.test.ts", "a.ts"]],
  ["{*.ts,!*.test.ts}", ["a.ts", "lib/gen/c.ts"]],
  ["!lib/, !dist/, !b.md", ["a.test.ts", "a.ts", "wow !.txt"]],
  ["wow !.txt", ["wow !.txt"]],
  ...["!**/gen", "!gen/", "!{gen,out}"].map((glob) => [glob, ["a.test.ts", "a.ts", "b.md", "wow !.txt"]]),
])("%s leaves out what it excludes", async (glob, paths) => {
  const { call } = await startWorkspace(withNeedle(["a.test.ts", "a.ts", "b.md", "lib/gen/c.ts", "wow !.txt"]));
  expect((await call("glob", { pattern: glob })).text.split("\n")).toEqual(paths);
  expect((await call("grep", { pattern: "needle", glob, output_mode: "files" })).text.split("\n")).toEqual(paths);
});

test("a list with exclusions copes with spaces, symlinks and folders that are not there", async () => {
  const { call, at } = await startWorkspace(withNeedle(["my dir/a.ts", "my dir/sub/b.ts", "c.ts"]));
  symlinkSync(at("my dir"), at("link"));
  const found = async (pattern: string) => (await call("glob", { pattern })).text;
  expect(await found("my dir/**/*.ts, !b.ts")).toBe("my dir/a.ts");
  expect(await found("*.ts, !my dir/**")).toBe("c.ts");
  expect(await found("link/**/*.ts, !link/sub/**")).toBe("my dir/a.ts");
  expect(await found("!dist/**")).toBe("c.ts\nmy dir/a.ts\nmy dir/sub/b.ts");
});

test("a search that finds nothing names the likely cause", async () => {
  const { call } = await startWorkspace({ "packages/one/a.js": "run(1)\n", ".git/HEAD": "main\n" });
  const said = async (name: string, args: object) => (await call(name, args)).text;
  expect(await said("glob", { pattern: "packages/*" })).toContain("end with /**");
  expect(await said("glob", { pattern: "one/*.js" })).toContain("There is no folder one/. To look at any depth");
  expect(await said("glob", { pattern: ".git/HEAD" })).toContain(".git is left out unless you give it as path");
  expect(await said("grep", { pattern: "main", glob: ".git/*" })).toContain(".git is left out");
  expect(await said("glob", { pattern: "HEAD", path: ".git" })).toBe(".git/HEAD");
  expect(await said("grep", { pattern: "run\\|walk" })).toContain("for alternatives, write a|b");
  expect(await said("grep", { pattern: "run(1)", path: "packages/one/a.js" })).toContain("set literal");
  for (const pattern of ["run(2|3)", "run(\\w+)", "c\\+\\+"]) {
    expect(await said("grep", { pattern, path: "packages/one/a.js" }), pattern).toBe("[No matches.]");
  }
});
