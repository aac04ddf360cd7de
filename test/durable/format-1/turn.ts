// What the server that left this folder's files was doing.
import { content, defineTool, ToolError } from "toolferry/client";

export const OPTIONS = { secret: "a fixture's secret, of no value..", guards: { budget: { perConversation: 8 } } };
export const BYTES = new Uint8Array([0, 1, 127, 128, 255]);
export const DATA = { bytes: BYTES, text: "żółć \ud800", numbers: [-1, 0.5, 2 ** 53 - 1], nothing: null };
export const IMAGE = { type: "image", mimeType: "image/png", data: BYTES } as const;

/** The first four had finished, the fifth was running on the laptop, and the last was queued behind it. */
export const CALLS = ["guarded", "payroll", "screenshot", "broken", "migrate", "guarded"].map((name, i) => ({
  id: `call_${i + 1}`,
  name,
  args: { n: i + 1 },
}));

const input = { type: "object" } as const;
const broken = () => Promise.reject(new ToolError("No such table.", { category: "not_found" }));
export const PHONE_TOOLS = [
  defineTool({ name: "guarded", input, run: () => "done" }),
  defineTool({ name: "payroll", input, sensitivity: "private", run: () => DATA }),
  defineTool({ name: "screenshot", input, run: () => content("The screen.", IMAGE) }),
  defineTool({ name: "broken", input, run: broken }),
];
