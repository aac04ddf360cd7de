import { createMultibyteEncoder } from "@exodus/bytes/multi-byte.js";
import { createSinglebyteEncoder } from "@exodus/bytes/single-byte.js";
import { expect, test } from "vitest";
import { failure, startWithFile } from "./workspace.js";

const latin1 = (text: string) => Buffer.from(text, "latin1");
const source = (comment: string) =>
  `#include <stdio.h>\r\n// ${comment}\r\nint add(int a, int b) { return a + b; }\r\n`;

test.each([
  ["GBK", "中文"],
  ["GBK", "你好，世界"],
  ["GBK", "这是一个测试文件，用于检查编码是否正确。"],
  ["Big5", "計算兩個數的和"],
  ["Shift_JIS", "二つの数の合計を表示します。"],
  ["EUC-JP", "こんにちは世界"],
  ["EUC-KR", "두 수의 합을 계산합니다"],
  ["windows-1251", "Главная функция программы"],
  ["KOI8-R", "Вычисляет сумму двух чисел и возвращает результат"],
])("%s is read, named and edited: %s", async (name, comment) => {
  const encode = (/^(win|KOI)/.test(name) ? createSinglebyteEncoder : createMultibyteEncoder)(name.toLowerCase());
  const { shown, edit, bytes } = await startWithFile(encode(source(comment)));
  expect(shown.text).toContain(`2\t// ${comment}\n`);
  expect(shown.text).toContain(`shown as ${name}`);
  expect(await edit("f", comment, "😀")).toMatchObject(failure("unsupported", name));
  await edit("f", comment, `${comment} ${comment}`);
  expect(bytes("f")).toEqual(Buffer.from(encode(source(`${comment} ${comment}`))));
});

test.each(["Größe ändern", "informação e ações", "«été» ½ ±°", "ÄÖÜäöüß ÀÉÈ", "äöü ÄÖÜ", "àáâãäå èéêë", "§§§§ °°°°"])(
  "Western text stays Windows-1252: %s",
  async (comment) => {
    const { shown } = await startWithFile(latin1(source(comment)));
    expect(shown.text).toContain(`2\t// ${comment}\n`);
  },
);

test("where there is too little text to tell, the possible encodings are named", async () => {
  const { shown } = await startWithFile(createMultibyteEncoder("gbk")(source("测试")));
  expect(shown.text).toMatch(/It may be .*GBK/);
});

test("a damaged file's likely encoding is named, and its bytes are kept", async () => {
  const withName = (name: string) =>
    Buffer.concat([
      createMultibyteEncoder("gbk")(`// 这是一个测试文件，用于检查编码是否正确。\n${name}\n`),
      latin1("\xff\n"),
    ]);
  const { shown, edit, bytes } = await startWithFile(withName("old"));
  expect(shown.text).toContain("Probably GBK");
  await edit("f", "old", "new");
  expect(bytes("f")).toEqual(withName("new"));
});

test.each([
  ["a byte-order mark", "\ufeff", "\xe9 \xff"],
  ["a byte-order mark", "\ufeff", "\xe9 \xff \x92 \x93 \x94"],
  ["replacement characters of its own", "\ufffd\ufffd", "\xe9"],
])("UTF-8 with %s and stray bytes gets new text as UTF-8", async (_, start, strays) => {
  const withName = (name: string) => Buffer.concat([Buffer.from(`${start}name: ${name}\n`), latin1(strays)]);
  const { edit, bytes } = await startWithFile(withName("Zoe"));
  await edit("f", "Zoe", "Zoë");
  expect(bytes("f")).toEqual(withName("Zoë"));
});

test.each([
  ["a mix of UTF-8", Buffer.concat([Buffer.from("Zoe naïve\n"), latin1("caf\xe9 th\xe9\n")])],
  ["UTF-8 with many stray bytes", Buffer.concat([Buffer.from("\ufeffZoe\n"), latin1("\xe9\n".repeat(10_001))])],
])("a new letter is refused where its encoding cannot be known: %s", async (likely, contents) => {
  const { edit, bytes } = await startWithFile(contents);
  expect(await edit("f", "Zoe", "Zoë")).toMatchObject(failure("unsupported", likely));
  expect(bytes("f")).toEqual(contents);
});
