import { content, defineTool, ToolError } from "toolferry/client";
import { describe, expect, test } from "vitest";
import { answering } from "../support/held-tool.js";
import { API_NAMES, startAgent } from "./agents.js";
import { image, PNG } from "./samples.js";

const BMP_HEADER = "424d3a0000000000000036000000280000000100000001000000010018000000";
const CGBI_HEADER = "89504e470d0a1a0a0000000443674249500020062cb877660000000d494844520000000100000001";

const calls = [{ id: "a", name: "tool" }];
const returning = async (name: string, output: unknown) =>
  (await startAgent(name, [answering("tool", output)], { calls })).turn();

describe.each(API_NAMES)("%s", (name) => {
  test("beside oversized text, only the text shrinks", async () => {
    const { results, texts } = await returning(name, content("line\n".repeat(100_000), image()));
    expect(texts[0].length).toBeLessThan(100_000);
    expect(JSON.stringify(results)).toContain(`${PNG}"`);
  });

  test("a failure keeps its image", async () => {
    const run = () => {
      throw new ToolError("The click missed.", { output: content(image()) });
    };
    const { results, texts } = await (await startAgent(name, [defineTool({ name: "tool", run })], { calls })).turn();
    expect(texts[0]).toContain("Error (tool_error): The click missed.");
    expect(JSON.stringify(results)).toContain(`${PNG}"`);
  });

  test.each([
    ["blank text", " \n", "(no output)"],
    ["half of a surrogate pair", "a\ud83d", "a\ufffd"],
    ["an SVG", content(image(Buffer.from("<svg/>"), "image/svg+xml")), "An image is left out: it is not a PNG"],
    ["a BMP", content(image(Buffer.from(BMP_HEADER, "hex"), "image/bmp")), "An image is left out: it is not a PNG"],
    ["Apple's variant of PNG", content(image(Buffer.from(CGBI_HEADER, "hex"))), "An image is left out"],
    ["half of a PNG's header", content(image(Buffer.from(PNG, "base64").subarray(0, 20))), "An image is left out"],
    ["an empty image", content(image(new Uint8Array())), "An image is left out"],
    ["a PNG that claims to be a JPEG", content("Here", image(PNG, "image/jpeg")), "Here"],
  ])("%s does not break the next request", async (_, output, expected) => {
    expect((await returning(name, output)).texts).toEqual([expect.stringContaining(expected)]);
  });
});

test("an image over Anthropic's size is replaced by a note", async () => {
  const large = Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(4_000_000)]);
  expect((await returning("anthropic", content(image(large)))).texts[0]).toMatch(/left out: it has 4000070 bytes/);
});

const riff = (hex: string) => `5249464600000000574542505650${hex}`;

test.each([
  ["PNG", "89504e470d0a1a0a0000000d494844520000000100002328"],
  ["GIF", "47494638396101002823"],
  ["JPEG", "ffd8ffe000040000ffc400040000ffc2000b0823280001"],
  ["lossy WebP", riff("3820000000000000009d012a01002823")],
  ["lossless WebP", riff("384c000000002f272300000000000000")],
  ["extended WebP", riff("38580a00000000000000000000272300")],
])("a %s with a side of 9000 pixels is replaced by a note for Anthropic", async (_, header) => {
  const { texts } = await returning("anthropic", content(image(Buffer.from(header, "hex"))));
  expect(texts[0]).toContain("a side of 9000 pixels");
});
