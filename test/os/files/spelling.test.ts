import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { isReadOnlyFolder } from "../../../client/os/files/disk.js";
import { isForeignShare, nativePath } from "../../../client/os/files/native-path.js";
import { failure, folderWith, snapshot, startWorkspace } from "./workspace.js";

/** A workspace in the folder `app` of a home folder. */
async function startAtHome(files: Record<string, string> = {}) {
  const home = folderWith({ "app/keep": "", ...files });
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { home, ...(await startWorkspace({}, { root: join(home, "app") })) };
}

test("every tool takes a path as people and models spell it", async () => {
  const { read, edit, write, call, root } = await startAtHome({ "app/my docs/keep": "" });
  const before = snapshot(root);
  const spellings = [
    (path: string) => `~/app/${path}`,
    (path: string) => `$HOME/app/${path}`,
    (path: string) => `"${path}"`,
    (path: string) => `'~/app/${path}'`,
    (path: string) => `\`${path}\``,
    (path: string) => ` ${path}\n`,
    (path: string) => `\u202a${path}`,
    (path: string) => pathToFileURL(join(root, path)).href,
    (path: string) => `.\\${path.replaceAll("/", "\\")}`,
    (path: string) => `"${path.replaceAll("/", "\\")}"`,
    (path: string) => path.replaceAll(" ", "\\ "),
    (path: string) => path.replaceAll(" ", "\u00a0"),
  ];
  for (const spelt of spellings) {
    const [path, folder] = [spelt("my docs/new.md"), spelt("my docs")];
    expect((await write(path, "one\n")).text, path).toBe("Created my docs/new.md: 1 line.");
    expect((await edit(path, "one", "two")).text, path).toContain("Edited my docs/new.md");
    expect((await read(path)).text, path).toContain("1\ttwo");
    expect((await call("list", { path: folder })).text, path).toBe("keep\nnew.md");
    expect((await call("glob", { path: folder, pattern: "*.md" })).text, path).toBe("my docs/new.md");
    expect((await call("grep", { path, pattern: "two" })).text, path).toBe("my docs/new.md:1:two");
    expect((await call("delete", { path })).text, path).toBe("Deleted my docs/new.md.");
  }
  expect(snapshot(root)).toEqual(before);
});

test("no spelling leads out of the roots, or leaves a junk file", async () => {
  const { write, read, home, at } = await startAtHome({ "app/src/a b.ts": "", "other/key": "secret" });
  symlinkSync("../other", at("a\u202flink"));
  const before = snapshot(home);
  for (const path of ["~/notes/todo.md", "~", '"../x"', "..\\x", `file://${home}/x`, "$HOME/x", "a link/key"]) {
    expect((await write(path, "x")).error, path).toMatchObject({ code: "denied" });
    expect((await read(path)).error, path).toMatchObject({ code: "denied" });
  }
  const causes = {
    "https://example.com/a": "is a URL",
    "~bob/a": "home folder",
    "$TMPDIR/a": "variable",
    "%TEMP%\\a": "variable",
    "@/a.ts": "import alias",
    "C:\\app\\a": "Windows path",
    "src/*.ts": "Wildcards",
    "src/a b.ts:12:3": "Did you mean src/a b.ts?",
    "src/a b.ts#L12": "Did you mean src/a b.ts?",
    "src/a%20b.ts": "Did you mean src/a b.ts?",
    "@src/new.ts": "Did you mean src/new.ts?",
    '"new/"': "names a folder",
  };
  for (const [path, cause] of Object.entries(causes))
    expect((await write(path, "x")).error?.message, path).toContain(cause);
  expect(snapshot(home)).toEqual(before);
});

test("odd names that are meant stay reachable", async () => {
  const odd = ['"a"', "a ", "b\\c", "$HOME/d", " e/f", "line\nbreak", "zero\u200bwidth", "a:1", "~$lock.docx"];
  const { read, write, call, text } = await startWorkspace(
    Object.fromEntries(["a", ...odd].map((name) => [name, name])),
  );
  for (const name of odd) expect((await read(name)).text, name).toContain(`1\t${name.split("\n")[0]}\n`);
  for (const shown of (await call("glob", { pattern: "{line,zero}*" })).text.split("\n")) {
    expect(await read(shown), shown).toMatchObject({ ok: true });
  }
  for (const name of [" e/new", "routes/$id.tsx", "$slug/a", "@types/a.d.ts", "./$DIR/a", "./~/a", "100%.txt"]) {
    await write(name, "new");
    expect(text(name)).toBe("new");
  }
});

test("~ is not guessed at where the root has an entry of that name", async () => {
  const { call, read } = await startAtHome({ "app/~/a": "junk" });
  expect((await call("delete", { path: "~", recursive: true })).error.message).toContain("is ambiguous");
  expect((await read("./~/a")).text).toContain("junk");
});

test("a name that only looks like one on disk is that name, unless there are several", async () => {
  const outer = folderWith({
    "Zoe\u0308/Shot 9.41\u202fAM.txt": "shot",
    "Zoe\u0308/re\u0301sume\u0301/Bob\u2019s \u2013 CV": "cv",
    "Zoe\u0308/a\u00a0b": "first",
    "Zoe\u0308/a\u202fb": "second",
  });
  const { read, write, root, at } = await startWorkspace({}, { root: join(outer, "Zoe\u0308") });
  expect((await read("Shot 9.41 AM.txt")).text).toContain("shot");
  expect((await read(join(outer, "Zo\u00eb/r\u00e9sum\u00e9/Bob's - CV"))).text).toContain("cv");
  expect((await write("Shot 9.41 AM.txt", "new")).text).toContain("Overwrote");
  await write("r\u00e9sum\u00e9/new", "");
  expect(readdirSync(root)).toHaveLength(4);
  expect(readdirSync(at("re\u0301sume\u0301"))).toContain("new");
  expect(await read("a b")).toMatchObject(failure("ambiguous", '"a\\u{202f}b"'));
  expect((await read('"a\\u{202f}b"')).text).toContain("second");
});

const WINDOWS = { windows: true, home: "C:\\Users\\me" };

test("on Windows, a drive is read as each shell writes it", () => {
  const drives = ["/c", "/C:", "c:", "/cygdrive/c", "/mnt/c", "\\\\?\\C:", "//./c:"];
  for (const drive of drives) expect(nativePath(`${drive}/proj/a.txt`, WINDOWS)).toBe("C:\\proj\\a.txt");
  expect(nativePath("/d", WINDOWS)).toBe("D:\\");
  expect(nativePath("~/a", WINDOWS)).toBe("C:\\Users\\me\\a");
  expect(nativePath("src/../console.ts", WINDOWS)).toBe("console.ts");
  expect(nativePath("/c/proj/nul", { windows: false, home: "/home/me" })).toBe("/c/proj/nul");
});

test.each([
  ["device", ["nul", "src/NUL.txt", "con", "C:\\proj\\com1\\a", "aux .js", "CONOUT$"]],
  ["cannot hold", ["a.txt:stream", ".env::$DATA", "C:a.txt", "what?.md", "a|b", "a\tb"]],
  ["cannot end", ["secrets./a", "a.txt "]],
])("on Windows, a name is refused: %s", (cause, paths) => {
  for (const path of paths) expect(() => nativePath(path, WINDOWS), path).toThrow(cause);
});

test("on Windows, a share is refused by its spelling unless a root is on it", () => {
  const isForeign = (path: string) =>
    isForeignShare(nativePath(path, WINDOWS), ["C:\\app", "\\\\nas\\team\\app"], WINDOWS);
  const foreign = [
    "\\\\host\\share\\a",
    "//host/share",
    "\\\\?\\UNC\\host\\share\\a",
    "\\\\.\\pipe\\a",
    "//nas/other/a",
  ];
  const own = ["\\\\NAS\\team\\app\\a", "//?/UNC/nas/team/app", "\\\\?\\C:\\app", "a"];
  expect([...foreign, ...own].filter(isForeign)).toEqual(foreign);
});

test("a folder's read-only attribute counts everywhere but on Windows", () => {
  expect(isReadOnlyFolder({ mode: 0o40444 }, "linux")).toBe(true);
  expect(isReadOnlyFolder({ mode: 0o40444 }, "win32")).toBe(false);
});
