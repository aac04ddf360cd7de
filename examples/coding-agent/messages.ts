// What the agent and its terminal say to each other, beside the tool calls.
import * as z from "zod";

export const CONVERSATION = "coding";

export const toAgent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("prompt"), text: z.string().trim().min(1) }),
  z.object({ type: z.literal("stop") }),
]);

export const toTerminal = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("tool"), name: z.string(), result: z.string() }),
  z.object({ type: z.literal("end"), problem: z.string().optional() }),
]);

export type ToTerminal = z.infer<typeof toTerminal>;
