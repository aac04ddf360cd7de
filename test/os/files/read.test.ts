import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { failure, startWithFile, startWorkspace } from "./workspace.js";

test.each([
  ["a\n\tb\n", "1\ta\n2\t\tb\n\n[Lines 1-2 of 2. End of file.]"],
  ["a\r\nb\rc", "1\ta\n2\tb\n3\tc\n\n[Lines 1-3 of 3. End of file.]"],
  ["\n", "1\t\n\n[Lines 1-1 of 1. End of file.]"],
  ["GIF89a is a format", "1\tGIF89a is a format\n\n[Lines 1-1 of 1. End of file.]"],
  ["", "[The file is empty.]"],
])("numbers the lines of %j", async (contents, shown) => {
  expect((await startWithFile(contents)).shown.output).toBe(shown);
});

test("shows 2,000 short lines by default, and any range on request", async () => {
  const { shown, read } = await startWithFile("short\r\n".repeat(30_000));
  expect(shown.output).toMatch(/\n2000\tshort\n\n\[Lines 1-2000 of 30000. Continue with offset=2001.\]$/);
  expect((await read("f", { offset: 30_000, limit: 5 })).output).toBe(
    "30000\tshort\n\n[Lines 30000-30000 of 30000. End of file.]",
  );
  expect((await read("f", { offset: 0, limit: 1 })).output).toMatch(/^1\tshort\n\n.*offset=2/);
  expect((await read("f", { offset: 30_001 })).error).toMatchObject({
    code: "invalid_arguments",
    message: expect.stringContaining("last line is 30000"),
  });
});

test("following the offsets gives every line once, in pages that the server does not cut", async () => {
  const lines = Array.from({ length: 900 }, (_, index) => `${index} ${"x".repeat(index % 200)}`);
  const { read } = await startWorkspace({ f: lines.join("\n") });
  const seen: string[] = [];
  for (let offset = 1; offset; ) {
    const { text, output } = await read("f", { offset, limit: 5000 });
    expect(text).toBe(output);
    expect(text.length).toBeLessThan(28_000);
    seen.push(...text.split("\n").slice(0, -2));
    offset = Number(/offset=(\d+)/.exec(text)?.[1]);
  }
  expect(seen).toEqual(lines.map((line, index) => `${index + 1}\t${line}`));
});

test("cuts a very long line between characters, and says so", async () => {
  const { shown } = await startWithFile(`x${"😀".repeat(5000)}\nnext`);
  expect(shown.output).toContain(`1\tx${"😀".repeat(999)}…[8002 characters cut]\n2\tnext`);
  expect(shown.output).toContain("Lines are cut after 2000 characters");
});

test.each([
  ["image/png", "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"],
  ["image/jpeg", "\xff\xd8\xff\xe0\0\x10JFIF\0"],
  ["image/gif", "GIF89a\x01\0\x01\0"],
  ["image/webp", "RIFF\n\0\0\0WEBPVP8L"],
])("returns %s as an image block, whatever the file is called", async (mimeType, start) => {
  const bytes = Buffer.from(start, "latin1");
  const { shown, edit } = await startWithFile(bytes);
  expect(shown.content).toMatchObject([{ type: "image", mimeType }]);
  expect(Buffer.from(shown.content[0].data)).toEqual(bytes);
  expect(await edit("f", "I", "J")).toMatchObject(failure("binary", "binary file"));
});

test.each([
  ["\x7fELF\x02\x01\x01\0\0\0", "binary", "a NUL character"],
  ["\0\0\0\0\0\0\0\0", "binary", "a NUL character"],
  ["\x81\x02\x03\xfa\x04\x05\x90", "binary", "many control characters"],
  ["%PDF-1.7\n", "binary", "is a PDF"],
  ["\xff\xfe\0\0a\0\0\0", "unsupported", "UTF-32"],
  ["\xff\xfea\0b", "unsupported", "odd number of bytes"],
])("refuses %j with the cause", async (contents, category, cause) => {
  expect((await startWithFile(Buffer.from(contents, "latin1"))).shown).toMatchObject(failure(category, cause));
});

test("refuses folders, pipes, devices and huge files without waiting on them", async () => {
  const { read, edit, at } = await startWorkspace({ "src/a": "", huge: "" }, { extraRoots: ["/dev"] });
  execFileSync("mkfifo", [at("pipe")]);
  truncateSync(at("huge"), 50 * 2 ** 20 + 1);
  for (const attempt of [read, (path) => edit(path, "a", "b")]) {
    expect(await attempt("src")).toMatchObject(failure("not_a_file", "is a folder"));
    expect(await attempt("pipe")).toMatchObject(failure("not_a_file", "is a named pipe"));
    expect(await attempt("/dev/zero")).toMatchObject(failure("not_a_file", "is a device"));
    expect(await attempt("huge")).toMatchObject(failure("too_large", "over the limit of 50 MB"));
  }
});

test("suggests a near name for a missing file", async () => {
  const { read } = await startWorkspace({ "src/parser.ts": "" });
  expect(await read("src/praser.ts")).toMatchObject(failure("not_found", "Did you mean src/parser.ts?"));
  expect(await read("src/parser.ts/x")).toMatchObject(failure("not_found", "does not exist"));
});
