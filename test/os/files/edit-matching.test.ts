import { expect, test } from "vitest";
import { failure, startWithFile } from "./workspace.js";

test("replaces the one match, taking both strings literally", async () => {
  const { edit, text } = await startWithFile("abc\na.c\n");
  expect((await edit("f", "a.c", "$& $1 $$ $` \\n")).output).toBe("Edited f: 1 replacement at line 2.");
  expect(text("f")).toBe("abc\n$& $1 $$ $` \\n\n");
});

test("gives the count and the lines of an ambiguous match, and replaces all on request", async () => {
  const { edit, text } = await startWithFile("x\ny\nx x\n");
  expect(await edit("f", "x", "xx")).toMatchObject(failure("ambiguous", "3 times, at lines 1, 3"));
  expect((await edit("f", "x", "xx", { replace_all: true })).output).toBe("Edited f: 3 replacements at lines 1, 3.");
  expect(text("f")).toBe("xx\ny\nxx xx\n");
});

test("matches that overlap are ambiguous too", async () => {
  const { edit, text } = await startWithFile("}\n}\n}\n");
  expect(await edit("f", "}\n}", "]")).toMatchObject(failure("ambiguous", "2 times"));
  await edit("f", "}\n}", "]", { replace_all: true });
  expect(text("f")).toBe("]\n}\n");
});

const SOURCE = `${"// filler\n".repeat(40)}function total(items) {\n\treturn sum(items, "cafe\u0301", “net”);\n}\n`;

test.each([
  ["function total(items) {\n    return sum(items", "only in white space"],
  ["42\t\treturn sum(items", "Leave out the line numbers"],
  ['return sum(items, "café"', "how accents are composed"],
  ['sum(items, "cafe\u0301", "net")', "curly and straight quotes"],
  ["function totals(item) {\n\treturn add(items", "The nearest text"],
])("shows the nearest text to %j", async (wanted, cause) => {
  const { edit, text } = await startWithFile(SOURCE);
  const outcome = await edit("f", wanted, "x");
  expect(outcome).toMatchObject(failure("no_match", cause));
  expect(outcome.error.message).toContain("\n42\t\treturn sum(items");
  expect(text("f")).toBe(SOURCE);
});

test("finds the nearest text far into a long line, and admits when nothing is close", async () => {
  const { edit } = await startWithFile(`${"a=1;".repeat(9000)}launch(rocket,now);${"b=2;".repeat(9000)}`);
  expect(await edit("f", "launch(rocket, now)", "x")).toMatchObject(failure("no_match", "a=1;launch(rocket,now);b"));
  expect(await edit("f", "something else entirely", "x")).toMatchObject(failure("no_match", "Nothing in it is close"));
});

test.each([
  ["a", "a", "are the same"],
  ["a\r\n", "a\n", "only in line ends"],
  ["", "b", "old_string is empty"],
  ["\ud83d", "b", "half of a surrogate pair"],
])("refuses %j to %j", async (before, after, cause) => {
  const { edit, text } = await startWithFile("a\r\n😀");
  const { error } = await edit("f", before, after);
  expect(error).toMatchObject({ code: "invalid_arguments", ran: "no", message: expect.stringContaining(cause) });
  expect(text("f")).toBe("a\r\n😀");
});

test("an empty old_string fills an empty file", async () => {
  const { edit, text } = await startWithFile("");
  expect(await edit("f", "a", "b")).toMatchObject(failure("no_match", "The file is empty"));
  await edit("f", "", "one\ntwo\n");
  expect(text("f")).toBe("one\ntwo\n");
});

test("refuses too many replacements, and a result that is too large", async () => {
  const contents = `${"a".repeat(100_001)}${"b".repeat(1000)}`;
  const { edit, text } = await startWithFile(contents);
  const all = { replace_all: true };
  expect(await edit("f", "a", "c", all)).toMatchObject(failure("too_large", "at most 100000 replacements"));
  expect(await edit("f", "b", "c".repeat(900_000), all)).toMatchObject(failure("too_large", "limit of 50 MB"));
  expect(text("f")).toBe(contents);
});

test("refuses a string over the limit", async () => {
  const { edit } = await startWithFile("a");
  const { error } = await edit("f", "a", "b".repeat(5_000_001));
  expect(error).toMatchObject({ code: "invalid_arguments", message: expect.stringContaining("5000000") });
});

test.each(["a\r\nb\r\n", "a\nb\r\nc\n"])("taking the carriage returns out of %j joins no lines", async (contents) => {
  const { edit, text } = await startWithFile(contents);
  expect((await edit("f", "\r", "", { replace_all: true })).text).toContain("Convert them in a shell");
  expect((await edit("f", "b\r", "b")).text).toContain("Convert them in a shell");
  expect(text("f")).toBe(contents);
});
