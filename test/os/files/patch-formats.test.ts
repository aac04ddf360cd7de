import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { failure, folderWith, snapshot, startWorkspace } from "./workspace.js";

const lines = (...each: string[]) => `${each.join("\n")}\n`;
const envelope = (...body: string[]) => lines("*** Begin Patch", ...body, "*** End Patch");
const BODY = [" one", "", "-two", "+TWO", " three"];
const UNIFIED = lines("--- a/f", "+++ b/f", "@@ -1,4 +1,4 @@", ...BODY);
const ENVELOPE = envelope("*** Update File: f", "@@", ...BODY);
const headed = (header: string) => UNIFIED.replace("--- a/f\n+++ b/f", header);
const numbered = (header: string) => UNIFIED.replace("@@ -1,4 +1,4 @@", header);

test("a patch gives the same result however it is written, saved or wrapped", async () => {
  const { patch, text, undo } = await startWorkspace({ f: lines("one", "", "two", "three") });
  const wrapped = [UNIFIED, ENVELOPE].flatMap((each) => [
    each,
    each.trimEnd(),
    `\ufeff${each}`,
    `\n\n${each}\n\n`,
    `${each}   \n`,
    each.replaceAll("\n", "\r\n"),
    each.replaceAll("\n", "\r"),
    each.replace(/^(?=.)/gm, "    "),
    each.replace(/^( one|-two)$/gm, "$1  "),
    `Here it is:\n- first\n\n\`\`\`diff\n${each}\`\`\`\n\n- It shouts now.\n`,
    `apply_patch <<'EOF'\n${each}EOF\n`,
    `${each}\nThat should do.`,
  ]);
  const others = [
    ...["--- f\n+++ f", "--- ./f\n+++ ./f", "--- f.orig\n+++ f", "--- a/f\n+++ f", "--- a\\f\n+++ b\\f"].map(headed),
    headed("Index: f\n=====\n--- f\t(revision 3)\n+++ f\t(working copy)"),
    headed("diff --git i/f w/f\nindex 1..2 100644\n--- i/f\n+++ w/f"),
    headed("diff --git a/f b/f"),
    ...["@@", "@@ ... @@", "@@ -9,2 +9,7 @@", "@@ -1,2 +1,2 @@", "@@ -1,9 +1,9 @@ one", "\n@@ -1 +1 @@"].map(numbered),
    ...["@@ one", "@@ no such line", "@@ -1,4 +1,4 @@"].map((header) => ENVELOPE.replace("@@", header)),
    ENVELOPE.replace("@@\n", ""),
    lines("*** Update File: f", ...BODY),
    envelope("*** Update File: `f`", ...BODY, "*** End of File"),
  ];
  for (const each of [...wrapped, ...others]) {
    expect((await patch(each)).text, each).toBe("Changed f");
    expect(text("f"), each).toBe(lines("one", "", "TWO", "three"));
    await undo();
  }
});

test.each([
  ["just words", "names no file"],
  [lines("@@ -1 +1 @@", "-one", "+1"), "names no file"],
  [ENVELOPE.replace("*** End Patch", ""), "cut off"],
  [ENVELOPE.replace(" one", "one"), 'Line 4 of the patch, "one", does not start with a space'],
  [UNIFIED.replace(" one", "one"), 'Line 4 of the patch, "one", does not start with a space'],
  [`${UNIFIED}Then:\n+four\n`, "belongs to no file's hunks"],
  [envelope("*** Add File: g", "+a", "b"), "does not start with +"],
  [envelope("*** Rename File: f"), 'should be "*** Add File:"'],
  [headed("--- src/f\n+++ lib/f"), "To rename it"],
  [lines("diff --git a/f b/f", "Binary files a/f and b/f differ"), "a binary file"],
  [lines("diff --git a/l b/l", "new file mode 120000"), "a symlink"],
  [lines("diff --cc f"), "a merge"],
  [envelope("*** Update File: f", " one"), "changes nothing"],
  [envelope("*** Add File: g/", "+a"), "names a folder"],
  [envelope(...Array.from({ length: 1001 }, (_, index) => `*** Add File: ${index}`)), "1000 files"],
])("a patch that cannot be read is refused with the cause (%#)", async (given, cause) => {
  const { patch, root } = await startWorkspace({ f: lines("one", "", "two", "three") });
  const before = snapshot(root);
  expect((await patch(given)).error).toMatchObject({
    code: "invalid_arguments",
    message: expect.stringContaining(cause),
  });
  expect(snapshot(root)).toEqual(before);
});

test("counts that are one too high do not swallow the next file's header", async () => {
  const { patch, text } = await startWorkspace({ a: "1\n", b: "2\n" });
  await patch(
    lines("--- a/a", "+++ b/a", "@@ -1,2 +1,2 @@", "-1", "+x", "--- a/b", "+++ b/b", "@@ -1 +1 @@", "-2", "+y"),
  );
  expect([text("a"), text("b")]).toEqual(["x\n", "y\n"]);
});

describe("where a hunk goes", () => {
  const TWINS = lines("def a():", "  return 1", "def b():", "  return 1");
  const CHANGE = ["-  return 1", "+  return 2"];
  const SECOND = lines("def a():", "  return 1", "def b():", "  return 2");

  test.each([
    [["@@ class B", "@@ def get("], 2],
    [["@@ class A:", "@@ def get"], 1],
    [["@@ def get_a"], 0],
  ])("%j picks one of three like methods", async (anchors, changed) => {
    const heads = ["class A:\n def get_all():", " def get(x):", "class B(A):\n def get(x):"];
    const source = (at: number) => lines(...heads.flatMap((head, i) => [head, `  return ${i === at ? 2 : 1}`]));
    const { patch, text } = await startWorkspace({ f: source(-1) });
    await patch(envelope("*** Update File: f", ...anchors, ...CHANGE));
    expect(text("f")).toBe(source(changed));
  });

  test("an @@ line that ends in punctuation names each line that starts with it", async () => {
    const { patch } = await startWorkspace({ f: lines("save(x) {", "  return 1", "}", "save();", "  return 1") });
    const outcome = await patch(envelope("*** Update File: f", "@@ save(", ...CHANGE));
    expect(outcome).toMatchObject(failure("ambiguous", "at lines 2, 5"));
  });

  test.each([
    [["@@ def b():", ...CHANGE], SECOND],
    [["@@ def b", ...CHANGE], SECOND],
    [["@@ class B:", "@@ def a():", ...CHANGE], TWINS.replace("1", "2")],
    [["@@ -4 +4 @@", ...CHANGE], SECOND],
    [[...CHANGE, "*** End of File"], SECOND],
    [[...CHANGE, "@@", ...CHANGE], TWINS.replaceAll("1", "2")],
    [["-def b():", "+b", "@@", "-def a():", "+a"], lines("a", "  return 1", "b", "  return 1")],
    [
      ["-def a():", "+a", "   return 1", "@@", "   return 1", "-def b():", "+b"],
      lines("a", "  return 1", "b", "  return 1"),
    ],
    [["@@ def b():", "+  x"], TWINS.replace("b():\n", "b():\n  x\n")],
    [["+x", "*** End of File"], `${TWINS}x\n`],
  ])("%j", async (hunks, result) => {
    const { patch, text } = await startWorkspace({ f: TWINS });
    expect((await patch(envelope("*** Update File: f", ...hunks))).error).toBeUndefined();
    expect(text("f")).toBe(result);
  });

  test.each([
    [CHANGE, "ambiguous", "hunk 1 of 1, so no file was changed. It fits in 2 places, at lines 2, 4."],
    [["@@ -3 +3 @@", ...CHANGE], "ambiguous", "It fits in 2 places"],
    [["+x"], "ambiguous", "does not say where"],
    [
      ["-def a():", "+a", "@@", "-def c():", "+c"],
      "no_match",
      'hunk 2 of 2, so no file was changed. The file has no line "def c():"',
    ],
    [[" def a():", "-\treturn 1", "+x"], "no_match", "differs only in white space"],
    [[" def b():", "-  return 0", "+  return 1"], "no_match", "applied already"],
    [["@@ def b():", "-def a():", "+a"], "no_match", "not after its @@ line"],
    [["-def a():", "+a", "@@", "-def a():", "+b"], "no_match", "line 1 changed by hunks 1 and 2"],
    [["@@ -2,0 +3 @@", "+x"], "not_read", "has not been read"],
    [["@@ def", ...CHANGE], "ambiguous", "2 places, at lines 2, 4"],
    [["@@ def", "+  x"], "ambiguous", "2 places, at lines 2, 4"],
    [["@@ class B:", "@@ def", ...CHANGE], "ambiguous", "2 places, at lines 2, 4"],
    [["@@ def a():", "@@ if b:", "+  x"], "ambiguous", "does not say where"],
  ])("%j is refused", async (hunks, category, message) => {
    const { patch, text } = await startWorkspace({ f: TWINS });
    expect(await patch(envelope("*** Update File: f", ...hunks))).toMatchObject(failure(category, message));
    expect(text("f")).toBe(TWINS);
  });
});

describe("what git and diff really print", () => {
  const BEFORE = {
    "src/app.ts": lines(...Array.from({ length: 30 }, (_, index) => `line ${index}`)),
    "dir with space/résumé.txt": "old",
    "a/b.sql": lines("-- comment", "select 1"),
    "crlf.txt": "\ufeffone\r\ntwo\r\n",
    gone: "bye\n",
    "old name": lines("1", "2", "3", "4", "5", "6"),
    "run.sh": "echo\n",
  };

  function change(root: string) {
    const put = (name: string, text: string) => writeFileSync(join(root, name), text);
    put("src/app.ts", BEFORE["src/app.ts"].replace("line 2\n", "").replace("line 25", "new\n@@ x"));
    put("dir with space/résumé.txt", "new\n");
    put("a/b.sql", "++ comment\nselect 1");
    put("crlf.txt", "\ufeffONE\r\ntwo\r\nthree\r\n");
    rmSync(join(root, "gone"));
    mkdirSync(join(root, "new"));
    put("new/made.bat", "a\r\nb");
    renameSync(join(root, "old name"), join(root, "new/name"));
    put("new/name", BEFORE["old name"].replace("6", "six"));
  }

  const git = (cwd: string, ...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@localhost", ...args], {
      cwd,
      encoding: "utf8",
      env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
    });

  test.each([
    ["diff", "HEAD~"],
    ["diff", "HEAD~", "--no-prefix"],
    ["diff", "HEAD~", "-U0"],
    ["diff", "HEAD~", "-C", "-C"],
    ["show", "--stat", "-p"],
    ["format-patch", "-1", "--stdout"],
  ])("git %s %s %s", async (...command) => {
    const repository = folderWith(BEFORE);
    const commit = () => git(repository, "add", "-A") + git(repository, "commit", "-m", "Change\n\n- a\n+ b");
    git(repository, "init", "-q");
    commit();
    change(repository);
    chmodSync(join(repository, "run.sh"), 0o755);
    writeFileSync(join(repository, "empty file"), "");
    writeFileSync(join(repository, "copy.sh"), BEFORE["src/app.ts"].replace("line 9", "nine"), { mode: 0o755 });
    commit();
    const diff = git(repository, ...command);
    rmSync(join(repository, ".git"), { recursive: true });

    const { patch, root, undo, read } = await startWorkspace(BEFORE);
    for (const name of Object.keys(BEFORE)) await read(name);
    const before = snapshot(root);
    expect((await patch(diff)).error).toBeUndefined();
    expect(snapshot(root)).toEqual(snapshot(repository));
    expect(await undo()).toMatchObject({ ok: true });
    expect(snapshot(root)).toEqual(before);
  });

  const diffOf = (cwd: string, flags: string) => spawnSync("diff", [flags, "x", "y"], { cwd, encoding: "utf8" }).stdout;

  test("diff -ruN", async () => {
    const { patch, root } = await startWorkspace(BEFORE);
    const folder = folderWith();
    for (const name of ["x", "y"]) cpSync(root, join(folder, name), { recursive: true });
    change(join(folder, "y"));
    expect((await patch(diffOf(folder, "-ruN"))).error).toBeUndefined();
    expect(snapshot(root)).toEqual(snapshot(join(folder, "y")));
  });

  test("the diff of any two texts turns the one into the other", async () => {
    const { call, at, text, read } = await startWorkspace();
    const folder = folderWith({ "x/f": "", "y/f": "" });
    const line = fc.constantFrom("a", "a", "a ", "b", "", " ", "-- a/f", "++ b/f", "@@ -1 +1 @@", "\\ x", "```", "- ");
    const texts = fc
      .tuple(fc.array(line, { maxLength: 14 }), fc.constantFrom("\n", ""))
      .map(([each, end]) => each.join("\n") + end);
    const property = fc.asyncProperty(
      texts,
      texts,
      fc.constantFrom("-rU0", "-rU1", "-ru"),
      async (before, after, flags) => {
        fc.pre(before !== after);
        for (const path of [at("f"), join(folder, "x/f")]) writeFileSync(path, before);
        writeFileSync(join(folder, "y/f"), after);
        await read("f");
        expect((await call("patch", { patch: diffOf(folder, flags) })).error).toBeUndefined();
        expect(text("f")).toBe(after);
      },
    );
    await fc.assert(property, { seed: 16, numRuns: 150 });
  });
});
