import { content, defineTool } from "toolferry/client";

/** One pixel. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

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

export const withSchema = (name: string, input: object) => defineTool({ name, input, run: (args) => args });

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
