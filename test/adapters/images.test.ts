import { content } from "toolferry/client";
import { expect, test } from "vitest";
import { IMAGE_RULES, imagePart } from "../../server/adapters/providers/images.js";
import { answering } from "../support/held-tool.js";
import { API_NAMES, startAgent } from "./agents.js";
import { image, PNG, pngOf } from "./samples.js";

const bytes = (base64: string) => Buffer.from(base64, "base64");
const FILES = {
  png: bytes(PNG),
  jpeg: bytes(
    "/9j/2wBDAAYEBQYFBAYGBQYHBwYIChAKCgkJChQODwwQFxQYGBcUFhYaHSUfGhsjHBYWICwgIyYnKSopGR8tMC0oMCUoKSj/2wBDAQcHBwoIChMKChMoGhYaKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCgoKCj/wAARCAACAAIDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAf/xAAUEAEAAAAAAAAAAAAAAAAAAAAA/8QAFQEBAQAAAAAAAAAAAAAAAAAABgj/xAAUEQEAAAAAAAAAAAAAAAAAAAAA/9oADAMBAAIRAxEAPwCdABykX//Z",
  ),
  webp: bytes("UklGRjwAAABXRUJQVlA4IDAAAADQAQCdASoCAAIAAUAmJaACdLoB+AADsAD+8ut//NgVzXPv9//S4P0uD9Lg/9KQAAA="),
  gif: bytes("R0lGODlhAgACAIAAAExpcf8AACH5BAUAAAAALAAAAAACAAIAAAICjFMAOw=="),
};
const ANIMATED_GIF = bytes(
  "R0lGODlhAgACAIAAAExpcf8AACH5BAUAAAAALAAAAAACAAIAAAICjFMAIfkEBQAAAAAsAAAAAAIAAgCATGlxAAD/AgKMUwA7",
);

const partOf = (data: Buffer) => imagePart({ type: "image", mimeType: "image/png", data }, IMAGE_RULES.anthropic);

/** What the model reads besides images, when `count` calls each return this image. */
async function textFor(api: string, data: Buffer, options?: object, count = 1) {
  const calls = Array.from({ length: count }, (_, n) => ({ id: `c${n}`, name: "tool" }));
  const { turn } = await startAgent(api, [answering("tool", content(image(data)))], { calls });
  const { results } = await turn(options);
  return /\[An image is left out: (.*?)\.\]/.exec(JSON.stringify(results))?.[1] ?? "sent";
}

test.each(Object.entries(FILES))("a %s is sent whole or with bytes after it, and never cut off", (type, file) => {
  for (const data of [file, Buffer.concat([file, Buffer.from("trailer")])])
    expect(partOf(data)).toMatchObject({ mimeType: `image/${type}` });
  for (let length = 0; length < file.length; length++) expect(partOf(file.subarray(0, length)).type).toBe("text");
});

test("a thumbnail's end marker does not pass for the JPEG's own", () => {
  const [start, rest] = [FILES.jpeg.subarray(0, 20), FILES.jpeg.subarray(20)];
  const file = Buffer.concat([start, Buffer.from("ffe20008ffd8ffdaffd9", "hex"), rest]);
  expect([file, file.subarray(0, -2)].map((data) => partOf(data).type)).toEqual(["image", "text"]);
});

test("a PNG with a changed byte in its pixels, or with no area, is left out", () => {
  for (const data of [Buffer.from(FILES.png).fill(0, 45, 46), pngOf(0, 1)]) expect(partOf(data).type).toBe("text");
});

test.each(API_NAMES)("%s: half a PNG and an image over maxImageSide become notes", async (api) => {
  expect(await textFor(api, FILES.png.subarray(0, 45))).toBe("its file is cut off or damaged");
  expect(await textFor(api, pngOf(2001, 1), { maxImageSide: 2000 })).toContain("a side of 2001 pixels");
  expect(await textFor(api, pngOf(2000, 1), { maxImageSide: 2000 })).toBe("sent");
});

test.each(["chat", "responses"])("%s: an image may have 30,000 patches, and a GIF one frame", async (api) => {
  expect(await textFor(api, pngOf(6000, 6000))).toContain("6000 × 6000 pixels");
  expect(await textFor(api, pngOf(6401, 4800))).toContain("6401 × 4800 pixels");
  expect(await textFor(api, pngOf(6400, 4800))).toBe("sent");
  expect(await textFor(api, ANIMATED_GIF)).toContain("animated GIF");
  expect(await textFor(api, FILES.gif)).toBe("sent");
});

test("Anthropic takes an animated GIF, and only 2000 pixels a side of over 20 images", async () => {
  expect(await textFor("anthropic", ANIMATED_GIF)).toBe("sent");
  expect(await textFor("anthropic", pngOf(2001, 1), {}, 20)).toBe("sent");
  expect(await textFor("anthropic", pngOf(2001, 1), {}, 21)).toContain("the model takes 2000");
});
