import fc from "fast-check";
import { expect, test } from "vitest";
import { visibleJson, visibleLine, visibleLines } from "../../base/visible-text.js";

test.each([
  ["rm x\rls  ", ["rm x⟨U+000D⟩ls  "]],
  ["\x1b[8m\x9b\x7f\0", ["⟨U+001B⟩[8m⟨U+009B⟩⟨U+007F⟩⟨U+0000⟩"]],
  ["a\u202eb\u2066\u200b\u200d\ufeff", ["a⟨U+202E⟩b⟨U+2066⟩⟨U+200B⟩⟨U+200D⟩⟨U+FEFF⟩"]],
  ["\u00a0\u2028\u3164\u2800\u{e0041}\ud800", ["⟨U+00A0⟩⟨U+2028⟩⟨U+3164⟩⟨U+2800⟩⟨U+E0041⟩⟨U+D800⟩"]],
  [`a${"\u0301".repeat(5)}`, [`a${"\u0301".repeat(4)}⟨U+0301⟩`]],
  [`ls${" \t".repeat(100)}; rm x`, ["ls⟨200 blanks⟩; rm x"]],
  [`ls${"\n ".repeat(50)}\n\trm x`, ["ls", "⟨50 blank lines⟩", "⇥ rm x"]],
  ["می\u200cخواهم क्\u200dष 1\ufe0f\u20e3", ["می\u200cخواهم क्\u200dष 1\ufe0f\u20e3"]],
  ["r\u200cm ی\u200c\u200cخ ی\u200c/ 1\ufe0f", ["r⟨U+200C⟩m ی⟨U+200C⟩⟨U+200C⟩خ ی⟨U+200C⟩/ 1⟨U+FE0F⟩"]],
  ["⟨9 blanks⟩", ["⟨U+27E8⟩9 blanks⟨U+27E9⟩"]],
  ["Zoë 日本語 हिन्दी ⚠️ 👩🏽‍💻\n\n    x", ["Zoë 日本語 हिन्दी ⚠️ 👩🏽‍💻", "", "    x"]],
])("%j", (text, lines) => {
  expect(visibleLines(text)).toEqual(lines);
});

test("one line shows its breaks, and says what is left out", () => {
  expect(visibleLine("a\nb")).toBe("a⏎b");
  expect(visibleLine("abc", 3)).toBe("abc");
  expect(visibleLine("ab😀cd", 3)).toBe("ab⟨4 more characters⟩");
});

test("any text is shown without controls, and can be told from what is shown", () => {
  const unit = fc.oneof(
    fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
    fc.constantFrom(..."\r\n\t\x1b ⟨⟩⇥"),
  );
  const restore = (shown: string) =>
    shown.replaceAll("⇥ ", "\t").replace(/⟨U\+(\w+)⟩/g, (_, hex) => String.fromCodePoint(Number.parseInt(hex, 16)));
  const property = fc.property(fc.string({ unit, maxLength: 20 }), (text) => {
    const lines = visibleLines(text);
    expect(lines.join("") + visibleLine(text) + visibleJson(text)).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
    if (!lines.some((line) => line.endsWith("blank lines⟩"))) expect(restore(lines.join("\n"))).toBe(text);
    expect(JSON.parse(visibleJson(text))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
