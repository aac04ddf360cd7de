import { chmodSync, readdirSync, readlinkSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { applyPatch } from "diff";
import { expect, test } from "vitest";
import { failure, snapshot, startWithFile, startWorkspace } from "./workspace.js";

const utf16 = (text: string) => Buffer.from(text, "utf16le");
const latin1 = (text: string) => Buffer.from(text, "latin1");

test("makes the folders, writes the text exactly, and can go on without a read", async () => {
  const { write, edit, text, at } = await startWorkspace({ usual: "" });
  expect((await write("a/b/c.txt", "é\r\ntwo")).output).toBe("Created a/b/c.txt: 2 lines.");
  expect([text("a/b/c.txt"), readdirSync(at("a/b"))]).toEqual(["é\r\ntwo", ["c.txt"]]);
  expect(statSync(at("a/b/c.txt")).mode).toBe(statSync(at("usual")).mode);
  expect((await edit("a/b/c.txt", "two", "2")).ok).toBe(true);
  expect((await write("a/b/c.txt", "")).output).toBe("Overwrote a/b/c.txt: 0 lines.");
  expect((await write("a/b/c.txt", "")).output).toContain("already has this content");
});

test("files that are made at once in one new folder all land", async () => {
  const { write, at } = await startWorkspace();
  await Promise.all(["a", "b", "c"].map((name) => write(`x/y/${name}`, name)));
  expect(readdirSync(at("x/y"))).toEqual(["a", "b", "c"]);
});

test("overwriting needs a read of the current contents, and keeps the mode and a symlink", async () => {
  const { read, write, text, at } = await startWorkspace({ f: "old" });
  chmodSync(at("f"), 0o750);
  symlinkSync("f", at("link"));
  expect(await write("link", "new")).toMatchObject(failure("not_read", "Read it first"));
  await read("f");
  writeFileSync(at("f"), "mine");
  expect(await write("link", "new")).toMatchObject(failure("conflict", "since you last read it"));
  await read("f");
  await write("link", "new");
  expect([text("f"), readlinkSync(at("link")), statSync(at("f")).mode & 0o777]).toEqual(["new", "f", 0o750]);
});

test.each([
  ["CRLF", "a\r\nb\r\n", "é\nb\nc\n", "é\r\nb\r\nc\r\n"],
  ["CR", "a\rb\r", "c\nd", "c\rd"],
  ["mixed ends", "a\r\nb\nc\r\n", "new\na\nb\nc\n", "new\r\na\r\nb\nc\r\n"],
  ["a CR before a new empty line", "a\rb\nc\n", "a\n\nb\nc\n", "a\r\n\nb\nc\n"],
  ["a byte-order mark", "\ufeffa\n", "b\n", "\ufeffb\n"],
  ["a byte-order mark that is sent too", "\ufeffa\n", "\ufeffb\n", "\ufeffb\n"],
  ["UTF-16 LE", utf16("\ufeffa\r\n"), "😀\n", utf16("\ufeff😀\r\n")],
  ["UTF-16 BE", utf16("\ufeffa\n").swap16(), "é\n", utf16("\ufeffé\n").swap16()],
  ["Windows-1252", latin1("caf\xe9\r\n"), "thé €\n", latin1("th\xe9 \x80\r\n")],
  ["line ends that are spelt out", "a\n", "b\r\n", "b\r\n"],
])("overwriting keeps %s", async (_, before, content, after) => {
  const { write, bytes } = await startWithFile(before);
  expect((await write("f", content)).ok).toBe(true);
  expect(bytes("f")).toEqual(Buffer.from(after));
});

test("what is bound to fail is refused with the cause, asks nobody and leaves nothing", async () => {
  const files = { legacy: latin1("caf\xe9"), stray: latin1("\xc3\xa9\xc3\xa9\xff"), binary: "\0\x01", "d/f": "" };
  const { read, asked, write, root, at } = await startWorkspace(files);
  await Promise.all([read("legacy"), read("stray")]);
  chmodSync(at("d"), 0o555);
  const before = snapshot(root);
  const refusals = [
    ["legacy", "日", "cannot hold"],
    ["stray", "éé\ufffd!", "would lose them"],
    ["binary", "", "delete it first"],
    ["d", "", "is a folder"],
    ["new/", "", "names a folder"],
    ["legacy/x/y", "", "legacy is a file"],
    ["d/x/y", "", "d is a read-only folder"],
    ["new", "\ud800", "surrogate"],
  ];
  for (const [path, content, message] of refusals) {
    expect(await asked("write", { path, content })).toMatchObject({
      request: undefined,
      text: expect.stringContaining(message),
    });
  }
  expect(await write(`new/er/${"x".repeat(300)}`, "")).toMatchObject(failure("io", "name too long"));
  expect(snapshot(root)).toEqual(before);
  chmodSync(at("d"), 0o755);
});

test("the person is shown a diff, and in auto only for dotfiles", async () => {
  const { asked, text } = await startWithFile("a\nb\n");
  expect((await asked("write", { path: "new", content: "x\n" })).request).toMatchObject({
    summary: "Create new: 1 line",
    preview: "--- /dev/null\n+++ new\n@@ -0,0 +1,1 @@\n+x\n",
  });
  const { request } = await asked("write", { path: "f", content: "a\nc" });
  expect([request.summary, applyPatch("a\nb\n", request.preview)]).toEqual(["Overwrite f: 2 lines", text("f")]);
  const auto = (path: string) => asked("write", { path, content: "" }, () => true, "auto");
  expect(await auto("plain")).toMatchObject({ ok: true, request: undefined });
  expect((await auto(".git/hooks/pre-commit")).request.reason).toContain(".git");
});

test("content that differs only in line ends is not said to be there already", async () => {
  const { write, text } = await startWithFile("a\r\nb\r\n");
  expect((await write("f", "a\nb\n")).text).toContain("but with carriage returns");
  expect((await write("f", "a\r\nb\r\n")).text).toBe("f already has this content. Nothing was changed.");
  expect(text("f")).toBe("a\r\nb\r\n");
});
