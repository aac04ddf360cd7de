import { chmodSync, existsSync, readlinkSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { defineTool } from "toolferry/client";
import { diskFileSystem, osTools } from "toolferry/os";
import { builtinTools } from "toolferry/protocol";
import { describe, expect, test } from "vitest";
import { startPair } from "../../support/pair.js";
import { failure, folderWith, snapshot, startWorkspace } from "./workspace.js";

const envelope = (...body: string[]) => ["*** Begin Patch", ...body, "*** End Patch"].join("\n");
const update = (path: string, from: string, to: string) => [`*** Update File: ${path}`, `-${from}`, `+${to}`];
const FILES = { a: "one\n", b: "two\n", c: "three\n" };
const EVERY_KIND = envelope(
  ...update("a", "one", "1"),
  ...["*** Add File: new/deep/d", "+four"],
  ...["*** Update File: b", "*** Move to: lib/b", "-two", "+2"],
  "*** Delete File: c",
);

/** An editor's open files, over the disk. */
function withBuffers(root: string, open: Record<string, string>) {
  const buffers = new Map(Object.entries(open).map(([name, text]) => [join(root, name), Buffer.from(text)]));
  const fileSystem = {
    readFile: async (path: string) => buffers.get(path) ?? diskFileSystem.readFile(path),
    writeFile: async (path: string, bytes: Uint8Array, previous: Uint8Array | undefined) =>
      buffers.has(path) ? buffers.set(path, Buffer.from(bytes)) : diskFileSystem.writeFile(path, bytes, previous),
    deleteFile: (path: string) => diskFileSystem.deleteFile(path).then(() => buffers.delete(path)),
  };
  return {
    fileSystem,
    open: () => Object.fromEntries([...buffers].map(([path, bytes]) => [path.slice(root.length + 1), `${bytes}`])),
  };
}

describe("patch", () => {
  test("one approval shows the whole change, and one undo takes it back", async () => {
    const { asked, root, text, at, undo } = await startWorkspace(FILES);
    chmodSync(at("b"), 0o750);
    const before = snapshot(root);
    const outcome = await asked("patch", { patch: EVERY_KIND });
    expect(outcome.text).toBe("Changed a\nCreated new/deep/d\nMoved b to lib/b\nDeleted c");
    expect(outcome.request).toMatchObject({
      effect: "destructive",
      summary: "Patch 4 files: Changed a; Created new/deep/d; Moved b to lib/b; Deleted c",
      preview:
        "--- a\n+++ a\n@@ -1,1 +1,1 @@\n-one\n+1\n--- /dev/null\n+++ new/deep/d\n@@ -0,0 +1,1 @@\n+four\n" +
        "Moved b to lib/b\n--- b\n+++ lib/b\n@@ -1,1 +1,1 @@\n-two\n+2\n--- c\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-three\n",
    });
    expect(["a", "new/deep/d", "lib/b"].map(text)).toEqual(["1\n", "four\n", "2\n"]);
    expect([existsSync(at("b")), existsSync(at("c")), statSync(at("lib/b")).mode & 0o777]).toEqual([
      false,
      false,
      0o750,
    ]);
    await undo();
    expect(snapshot(root)).toEqual(before);
  });

  test.each([
    [update("b", "zwei", "2"), failure("no_match", "b does not take hunk 1 of 1, so no file was changed")],
    [update("missing", "x", "y"), failure("not_found", "missing does not exist")],
    [update("dir", "x", "y"), failure("not_a_file", "is a folder")],
    [update("binary", "x", "y"), failure("binary", "is a binary file")],
    [update("locked", "x", "y"), failure("permission", "is read-only")],
    [["*** Add File: b", "+x"], failure("exists", "b exists already")],
    [["*** Update File: b", "*** Move to: c"], failure("exists", "c exists already")],
    [["*** Delete File: dir"], failure("not_a_file", "is a folder")],
    [["*** Delete File: b", "-zwei"], failure("no_match", "does not take hunk 1")],
    [["*** Delete File: long", "-1"], failure("no_match", "holds more than")],
    [["*** Add File: ../outside", "+x"], { error: { code: "denied" } }],
    [["*** Update File: b", "*** Move to: out/b"], { error: { code: "denied" } }],
    [update("out/secret", "x", "y"), { error: { code: "denied" } }],
  ])("a part that cannot be done changes no file, and asks nobody: %j", async (part, expected) => {
    const { asked, root, at } = await startWorkspace({
      ...FILES,
      "dir/x": "",
      binary: "x\n\0",
      locked: "x\n",
      long: "1\n2\n",
    });
    chmodSync(at("locked"), 0o444);
    symlinkSync(folderWith({ secret: "x\n" }), at("out"));
    const before = snapshot(root);
    const outcome = await asked("patch", { patch: envelope(...update("a", "one", "1"), ...part) });
    expect(outcome).toMatchObject({ ...expected, request: undefined });
    expect(snapshot(root)).toEqual(before);
  });

  test("a write that fails part-way is rolled back, with the folders that were made", async () => {
    const deleteFile = (path: string) =>
      path.endsWith("/c") ? Promise.reject(new Error("busy")) : diskFileSystem.deleteFile(path);
    const { patch, root, undo } = await startWorkspace(FILES, { fileSystem: { deleteFile } });
    const before = snapshot(root);
    expect(await patch(EVERY_KIND)).toMatchObject(failure("io", "c cannot be deleted: busy No file was changed."));
    expect(snapshot(root)).toEqual(before);
    expect(await undo()).toMatchObject({ reason: "nothing_to_undo" });
  });

  test("a file that has changed since it was read, or during the approval, is a conflict", async () => {
    const { patch, asked, read, at, text } = await startWorkspace(FILES);
    const both = envelope(...update("a", "one", "1"), ...update("b", "two", "2"));
    const touch = (more: string) => writeFileSync(at("b"), `two\n${more}\n`) ?? true;
    expect(await asked("patch", { patch: both }, () => touch("x"))).toMatchObject(failure("conflict", "no longer"));
    await read("b");
    touch("y");
    expect(await patch(both)).toMatchObject(failure("conflict", "b has changed since you last read it"));
    expect(text("a")).toBe("one\n");
  });

  test("parts build on one another", async () => {
    const { patch, root, text } = await startWorkspace(FILES);
    const rename = (from: string, to: string) => [`*** Update File: ${from}`, `*** Move to: ${to}`];
    const swap = [...rename("a", "tmp"), ...rename("b", "a"), ...rename("tmp", "b"), ...update("./b", "one", "1")];
    expect((await patch(envelope(...swap, "*** Delete File: c", "*** Add File: c", "+3"))).error).toBeUndefined();
    expect(Object.keys(snapshot(root)).map(text)).toEqual(["two\n", "1\n", "3\n"]);
  });

  test.each([
    ["CRLF", "a\r\nb\r\nc", "a\r\né\r\nx\r\nc", "utf8"],
    ["CR", "a\rb\r", "a\ré\rx\r", "utf8"],
    ["mixed ends", "a\nb\r\nc\n", "a\né\r\nx\r\nc\n", "utf8"],
    ["no final newline", "a\r\nb", "a\r\né\r\nx", "utf8"],
    ["a byte-order mark", "\ufeffb\n", "\ufeffé\nx\n", "utf8"],
    ["UTF-16", "\ufeffa\r\nb\r\n", "\ufeffa\r\né\r\nx\r\n", "utf16le"],
    ["Windows-1252", "café\nb\n", "café\né\nx\n", "latin1"],
  ] as const)("a file keeps %s", async (_, before, after, encoding) => {
    const { patch, bytes } = await startWorkspace({ f: Buffer.from(before, encoding) });
    await patch(envelope("*** Update File: f", "-b", "+é", "+x"));
    expect(bytes("f")).toEqual(Buffer.from(after, encoding));
  });

  test("a character that the encoding lacks is refused", async () => {
    const { patch } = await startWorkspace({ f: Buffer.from("café\nb\n", "latin1") });
    expect(await patch(envelope(...update("f", "b", "→")))).toMatchObject(failure("unsupported", "cannot hold"));
  });

  test("in auto it asks only for a dotfile, or to delete what the conversation did not create", async () => {
    const { asked } = await startWorkspace(FILES);
    const ask = async (...body: string[]) =>
      (await asked("patch", { patch: envelope(...body) }, () => false, "auto")).request;
    expect(
      await ask(...update("a", "one", "1"), "*** Add File: mine", "+x", "*** Update File: b", "*** Move to: moved"),
    ).toBeUndefined();
    expect(await ask("*** Delete File: mine")).toBeUndefined();
    expect(await ask("*** Delete File: moved")).toMatchObject({ effect: "destructive" });
    expect(await ask("*** Update File: c", "*** Move to: d", "*** Delete File: d")).toMatchObject({
      effect: "destructive",
    });
    expect(await ask("*** Delete File: c", "*** Add File: c", "+x")).toMatchObject({ effect: "destructive" });
    expect(await ask("*** Update File: c", "*** Move to: .c")).toMatchObject({
      reason: expect.stringContaining("dotfiles"),
    });
  });

  test("it changes a symlink's target, and deletes a symlink itself", async () => {
    const { patch, at, text } = await startWorkspace(FILES);
    symlinkSync("a", at("link"));
    expect((await patch(envelope(...update("link", "one", "1")))).text).toBe("Changed a (through link)");
    await patch(envelope("*** Delete File: link"));
    expect([existsSync(at("link")), text("a")]).toEqual([false, "1\n"]);
  });

  test("it works on unsaved buffers", async () => {
    const root = folderWith({ ...FILES, a: "saved\n", b: "saved\n" });
    const { fileSystem, open } = withBuffers(root, { a: "one\n", b: "two\n" });
    const { patch, text } = await startWorkspace({}, { root, fileSystem });
    await patch(EVERY_KIND);
    expect([open(), text("a"), text("lib/b")]).toEqual([{ a: "1\n" }, "saved\n", "2\n"]);
  });
});

describe("move", () => {
  test("a file keeps its identity, and a folder all that is in it, until an undo", async () => {
    const { asked, move, root, at, undo } = await startWorkspace({ a: "one", "dir/sub/x": new Uint8Array([0, 255]) });
    symlinkSync("sub/x", at("dir/link"));
    chmodSync(at("dir/sub"), 0o750);
    const [before, { ino }] = [snapshot(root), statSync(at("a"))];
    const outcome = await asked("move", { from: "a", to: "new/b" });
    expect(outcome).toMatchObject({
      text: "Moved a to new/b.",
      request: { effect: "write", summary: "Move a to new/b" },
    });
    expect(statSync(at("new/b"))).toMatchObject({ ino, nlink: 1 });
    expect((await move("dir", "new/dir/")).text).toBe("Moved the folder dir, with 2 files, to new/dir.");
    expect(snapshot(at("new")).dir).toEqual(before.dir);
    await undo();
    await undo();
    expect(snapshot(root)).toEqual(before);
  });

  test.each([
    ["a", "b", failure("exists", "b exists already")],
    ["a", "dir", failure("exists", "such as dir/a")],
    ["a", "new/", failure("exists", "such as new/a")],
    ["a", "b/c", failure("not_a_folder", "b is a file")],
    ["aa", "x", failure("not_found", "Did you mean a?")],
    ["a", "./a", { error: { code: "invalid_arguments" } }],
    ["dir", "dir/in/it", { error: { code: "invalid_arguments" } }],
    ["a", "../a", { error: { code: "denied" } }],
    ["out/secret", "x", { error: { code: "denied" } }],
    [".", "x", { error: { code: "denied" } }],
  ])("%s to %s is refused", async (from, to, expected) => {
    const { move, root, at } = await startWorkspace({ ...FILES, "dir/x": "" });
    symlinkSync(folderWith({ secret: "x" }), at("out"));
    const before = snapshot(root);
    expect(await move(from, to)).toMatchObject(expected);
    expect(snapshot(root)).toEqual(before);
  });

  test("a change at either end during the approval is a conflict", async () => {
    const { asked, at, text } = await startWorkspace(FILES);
    for (const name of ["a", "x"]) {
      const outcome = await asked("move", { from: "a", to: "x" }, () => writeFileSync(at(name), "theirs") ?? true);
      expect([outcome.error?.category, text(name)]).toEqual(["conflict", "theirs"]);
    }
  });

  test("a file stays as read or unread, and as much the conversation's own, as it was", async () => {
    const { move, read, write, edit, asked } = await startWorkspace(FILES);
    await read("a");
    await write("mine", "x");
    for (const name of ["a", "b", "mine"]) await move(name, `${name}2`);
    expect((await edit("a2", "one", "1")).ok).toBe(true);
    expect(await write("b2", "x")).toMatchObject(failure("not_read", "has not been read"));
    expect((await asked("delete", { path: "b2" })).request.effect).toBe("destructive");
    expect((await asked("delete", { path: "mine2" })).request.effect).toBe("write");
  });

  test("a dotfile at either end, or inside, gives a caution", async () => {
    const { asked } = await startWorkspace({ a: "", ".b": "", "dir/.c": "" });
    for (const [from, to] of [
      ["a", ".a"],
      [".b", "b"],
      ["dir", "d"],
    ]) {
      expect((await asked("move", { from, to }, () => false, "auto")).request?.reason).toContain("dotfiles");
    }
  });

  test("unsaved text moves with its file, and a symlink is moved itself", async () => {
    const root = folderWith({ "dir/a": "saved" });
    symlinkSync("a", join(root, "dir/link"));
    const { fileSystem, open } = withBuffers(root, { "dir/a": "unsaved" });
    const { move, text, at } = await startWorkspace({}, { root, fileSystem });
    await move("dir", "lib");
    await move("lib/link", "lib/other");
    expect([open(), text("lib/a"), readlinkSync(at("lib/other")), existsSync(at("dir"))]).toEqual([
      {},
      "unsaved",
      "a",
      false,
    ]);
  });
});

test("in a batch, a patch and a move wait for earlier writes to their paths, and for no others", async () => {
  const asked: string[] = [];
  let allow = (_: boolean) => {};
  const allowed = new Promise<boolean>((resolve) => {
    allow = resolve;
  });
  const approve = ({ callId }: { callId: string }) => {
    if (asked.push(callId) === 2) allow(true);
    return allowed;
  };
  const root = folderWith(FILES);
  const { conversation } = await startPair({ tools: osTools({ root }), listen: { approve } });
  const outcomes = await conversation.dispatchBatch([
    { id: "first", name: "patch", args: { patch: envelope(...update("a", "one", "1")) } },
    { id: "other", name: "move", args: { from: "b", to: "d" } },
    { id: "later", name: "patch", args: { patch: envelope(...update("d", "two", "2")) } },
  ]);
  expect(outcomes.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
  expect(asked[2]).toBe("later");
});

test("an application's own patch or move takes the place of the built-in one, on either end", async () => {
  const own = (name: string) => defineTool({ name, run: () => `our ${name}` });
  const [move, patch] = [own("move"), own("patch")];
  const clientTools = [move, ...Object.values(builtinTools), patch];
  const { call } = await startPair({
    tools: [move, ...osTools({ root: folderWith() }), patch],
    server: { clientTools },
  });
  expect([(await call("move")).text, (await call("patch")).text]).toEqual(["our move", "our patch"]);
});
