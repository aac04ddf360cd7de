import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { failure, startWithFile, startWorkspace } from "./workspace.js";

const latin1 = (text: string) => Buffer.from(text, "latin1");
const ENCODINGS = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a BOM": (text) => Buffer.from(`\ufeff${text}`),
  "UTF-16 LE": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "UTF-16 BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "UTF-16 LE without a BOM": (text) => Buffer.from(text, "utf16le"),
  "UTF-16 BE without a BOM": (text) => Buffer.from(text, "utf16le").swap16(),
  "Windows-1252": (text) => latin1(text.replaceAll("€", "\x80").replaceAll("’", "\x92")),
};

test.each(Object.entries(ENCODINGS))("%s survives, with each line end and either ending", async (_, encode) => {
  const { read, edit, at, bytes } = await startWorkspace();
  for (const end of ["\n", "\r\n", "\r"]) {
    for (const last of ["", end]) {
      writeFileSync(at("f"), encode(`café${end}costs €5${end}it’s good${last}`));
      expect((await read("f")).output).toContain("1\tcafé\n2\tcosts €5\n3\tit’s good\n\n[Lines 1-3 of 3.");
      await edit("f", "café\ncosts €5", "thé\ncosts\n€6");
      await edit("f", "good", "very\ngood");
      expect(bytes("f")).toEqual(encode(`thé${end}costs${end}€6${end}it’s very${end}good${last}`));
    }
  }
});

test.each([
  ["a\r\nb\nc\rd", "a\nb\nc\nd", "A\nB\nC\nD", "A\r\nB\nC\rD"],
  ["a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nnew\nb\nc\nd", "a\r\nnew\r\nb\nc\r\nd\n"],
  ["a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "b\nc\nd", "b\nc\r\nd\n"],
  ["a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"],
  ["a\r\nb\r\n", "\nb", "", "a\r\n"],
  ["a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
])("in %j, %j to %j keeps each line's own end", async (contents, before, after, expected) => {
  const { edit, text } = await startWithFile(contents);
  await edit("f", before, after);
  expect(text("f")).toBe(expected);
});

test("refuses a character that a legacy file cannot hold", async () => {
  const { edit, bytes, shown } = await startWithFile(latin1("caf\xe9\n"));
  expect(shown.output).toContain("shown as Windows-1252");
  expect(await edit("f", "café", "café 😀")).toMatchObject(failure("unsupported", 'cannot hold "😀"'));
  expect(bytes("f")).toEqual(latin1("caf\xe9\n"));
});

test("a legacy file keeps every byte, the five that Windows-1252 leaves unassigned too", async () => {
  const withWord = (word: string) => Buffer.from([...latin1(word), ...Array.from({ length: 128 }, (_, n) => 128 + n)]);
  const { edit, bytes, shown } = await startWithFile(withWord("old"));
  expect(shown.output).toContain("shown as Windows-1252");
  await edit("f", "old", "new");
  expect(bytes("f")).toEqual(withWord("new"));
});

test("a stray byte does not turn a UTF-8 file into a legacy one", async () => {
  const withStray = (text: string) => Buffer.concat([Buffer.from(text), latin1("\xe9\n")]);
  const { edit, bytes, shown } = await startWithFile(withStray("naïve 💀\n"));
  expect(shown.output).toMatch(/^1\tnaïve 💀\n2\t\ufffd\n.*not valid UTF-8/s);
  await edit("f", "naïve", "日本");
  expect(bytes("f")).toEqual(withStray("日本 💀\n"));
});

test("whatever bytes surround the match stay as they are", async () => {
  const { read, edit, at, bytes } = await startWorkspace();
  const piece = fc.oneof(
    fc.integer({ min: 0x80, max: 0xff }).map((byte) => Buffer.of(byte)),
    fc
      .constantFrom("\r", "\n", "\r\n", "é", "💀", "\ufeff", "\ufffd", "語".repeat(400))
      .map((text) => Buffer.from(text)),
  );
  const side = fc.array(piece, { maxLength: 30 }).map((pieces) => Buffer.concat(pieces));
  const property = fc.asyncProperty(side, side, async (left, right) => {
    const around = (word: string) => Buffer.concat([latin1("#"), left, latin1(word), right]);
    writeFileSync(at("f"), around("old"));
    await read("f");
    await edit("f", "old", "newer");
    expect(bytes("f").toString("hex")).toBe(around("newer").toString("hex"));
  });
  await fc.assert(property, { seed: 4, numRuns: 150 });
});

test("replace_all on a Windows file agrees with replaceAll on its plain text", async () => {
  const { read, edit, at, text } = await startWorkspace();
  const words = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "b", "\n"), minLength, maxLength, size: "max" });
  const property = fc.asyncProperty(words(0, 40), words(1, 4), words(0, 5), async (body, before, after) => {
    writeFileSync(at("f"), `${body}\n`.replaceAll("\n", "\r\n"));
    await read("f");
    await edit("f", before, after, { replace_all: true });
    expect(text("f")).toBe(`${body}\n`.replaceAll(before, after).replaceAll("\n", "\r\n"));
  });
  await fc.assert(property, { seed: 4, numRuns: 150 });
});
