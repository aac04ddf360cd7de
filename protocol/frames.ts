import type { ClientFrame, ServerFrame } from "./frame-schemas.js";

/**
 * What a client can opt into through `Hello.features`. docs/reference/protocol.md says what each feature requires.
 */
export const FEATURES = [
  "tickets",
  "chunks",
  "heartbeat",
  "resume",
  "approvals",
  "provisional",
  "pieces",
  "deflate",
  "devices",
  "supervise",
  "patches",
] as const;
export type Feature = (typeof FEATURES)[number];

export type { ClientFrame, ServerFrame };

/** A frame from either side. */
export type Frame = ClientFrame | ServerFrame;

/** The result of running a tool: a `ReplyToTool` without the fields that identify the call. */
export type ToolResult = Pick<ClientFrame<"ReplyToTool">, "output" | "content" | "isError" | "error">;
