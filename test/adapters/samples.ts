import { crc32, deflateSync } from "node:zlib";
import { content, defineTool } from "toolferry/client";
import { defineForeignTool } from "../../base/define-tool.js";

/** One pixel. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** A black PNG of one bit a pixel. */
export function pngOf(width: number, height: number) {
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (name: string, ...data: Buffer[]) => {
    const body = Buffer.concat([Buffer.from(name), ...data]);
    return [word(body.length - 4), body, word(crc32(body))];
  };
  return Buffer.concat([
    Buffer.from(PNG, "base64").subarray(0, 8),
    ...chunk("IHDR", word(width), word(height), Buffer.of(1, 0, 0, 0, 0)),
    ...chunk("IDAT", deflateSync(Buffer.alloc(height * (1 + Math.ceil(width / 8))))),
    ...chunk("IEND"),
  ]);
}

export const image = (data: string | Uint8Array = PNG, mimeType = "image/png") =>
  ({ type: "image", mimeType, data }) as const;

export const echo = defineTool({
  name: "echo",
  description: "Says it back.",
  effect: "read",
  input: { type: "object", properties: { say: { type: "string" } }, required: ["say"] },
  run: ({ say }: any) => say,
});

export const shot = defineTool({ name: "shot", effect: "read", run: () => content("The page:", image()) });

export const broken = defineTool({
  name: "broken",
  run() {
    throw new Error("The disk is full.");
  },
});

export const THREE_CALLS = [
  { id: "a", name: "shot", args: {} },
  { id: "b", name: "broken", args: {} },
  { id: "c", name: "echo", args: { say: "hi" } },
];

export const DISK_FULL = "Error (tool_error): The disk is full.";

export const withSchema = (name: string, input: object) => defineForeignTool({ name, input, run: (args) => args });

export const TUPLE = {
  $schema: "http://json-schema.org/draft-07/schema#",
  type: "object",
  properties: { at: { type: "array", items: [{ type: "number" }, { type: "string" }], additionalItems: false } },
};

export const UNION = {
  anyOf: [
    { type: "object", properties: { action: { const: "move" }, to: { type: "string" } }, required: ["action", "to"] },
    { type: "object", properties: { action: { const: "stop" }, force: { type: "boolean" } }, required: ["action"] },
  ],
};
