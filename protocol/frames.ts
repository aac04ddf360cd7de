import * as z from "zod/mini";
import { MAX_ID_LENGTH, MAX_TIMER_MS } from "./limits.js";
import { EFFECTS } from "./tool.js";
import { isBytes, isRecord } from "./values.js";

/** What a client can opt into through `Hello.features`. docs/protocol.md says what each asks of it. */
export const FEATURES = ["tickets", "chunks", "heartbeat", "resume"] as const;
export type Feature = (typeof FEATURES)[number];

const { optional, object } = z;
const text = z.string();
const flag = optional(z.boolean());
const id = z.string().check(z.minLength(1), z.maxLength(MAX_ID_LENGTH));
const count = z.number().check(z.gte(0));
const duration = z.number().check(z.gte(0), z.lte(MAX_TIMER_MS));
const value = optional(z.unknown());
const bytes = z.custom<Uint8Array>(isBytes, "expected bytes");
const record = z.custom<Record<string, unknown>>(isRecord, "expected an object");
const effect = z.enum(EFFECTS);
const ran = z.enum(["no", "yes", "maybe"]);

const frame = <Type extends string, Shape extends z.core.$ZodShape>(type: Type, shape: Shape) =>
  object({ type: z.literal(type), ...shape });

/** A client with one listener per conversation needs no `listenerId`. */
const listener = { conversationId: id, listenerId: optional(count) };
const call = { ...listener, ticket: id };

export const toolSchema = object({
  name: text,
  description: optional(text),
  inputSchema: record,
  effect: optional(effect),
  idempotent: flag,
  interactive: flag,
  timeoutMs: optional(duration.check(z.gte(1))),
  paths: optional(z.array(text)),
});

const block = z.union([
  object({ type: z.literal("text"), text }),
  object({ type: z.literal("image"), mimeType: text, data: bytes }),
]);

const reportedError = object({
  code: optional(text),
  message: optional(text),
  ran: optional(ran),
  retryable: flag,
  category: optional(id),
  retryAfterMs: optional(duration),
});

const callState = object({
  /** Unique, unlike the model's `callId`. */
  key: id,
  callId: id,
  name: text,
  state: text,
  turnId: optional(id),
  childId: optional(text),
  args: value,
  executor: optional(object({ id: text, name: optional(text) })),
  progress: value,
  outcome: optional(record),
});

const bothWays = {
  Message: frame("Message", { ...listener, seq: optional(count), data: value }),
  Ack: frame("Ack", { tickets: optional(z.array(id)), messages: optional(count) }),
  Ping: frame("Ping", { id: optional(count) }),
  Pong: frame("Pong", { id: optional(count), now: optional(count) }),
  Chunk: frame("Chunk", {
    offset: count,
    total: count,
    data: bytes,
    reply: optional(object({ ...call, callId: id })),
  }),
};

/** The zod schema of each frame that a client sends, by type. */
export const clientFrames = {
  ...bothWays,
  Hello: frame("Hello", {
    token: optional(text),
    features: optional(z.array(text)),
    resume: optional(object({ clientId: id, secret: id })),
    replaces: optional(id),
  }),
  Listen: frame("Listen", {
    ...listener,
    requestId: optional(count),
    // Checked one by one, so that a bad tool does not take its neighbours with it.
    tools: optional(z.array(z.unknown())),
    name: optional(id),
    watch: flag,
  }),
  Unlisten: frame("Unlisten", listener),
  ReplyToTool: frame("ReplyToTool", {
    ...listener,
    callId: id,
    ticket: optional(id),
    output: value,
    content: optional(z.array(block)),
    isError: flag,
    error: optional(reportedError),
  }),
  ToolProgress: frame("ToolProgress", { ...call, update: value, partial: flag }),
  Reconcile: frame("Reconcile", { listeners: z.array(object(listener)), open: z.array(object(call)), messages: count }),
  Refresh: frame("Refresh", { requestId: optional(count), token: text }),
  Goodbye: frame("Goodbye", {}),
};

/** The zod schema of each frame that a server sends, by type. */
export const serverFrames = {
  ...bothWays,
  Welcome: frame("Welcome", {
    clientId: optional(id),
    features: optional(z.array(text)),
    limits: optional(object({ maxMessageBytes: count, maxValueBytes: count, maxValueItems: count, maxDepth: count })),
    now: optional(count),
    heartbeatMs: optional(duration),
    expiresInMs: optional(count),
    resume: optional(object({ secret: id, windowMs: duration, resumed: z.boolean(), messages: count })),
  }),
  Listening: frame("Listening", {
    ...listener,
    requestId: optional(count),
    id: optional(text),
    refused: optional(z.array(object({ name: text, reason: text }))),
  }),
  ListenerClosed: frame("ListenerClosed", { ...listener, code: text, message: text }),
  ToolCallForward: frame("ToolCallForward", {
    ...call,
    callId: id,
    name: text,
    args: value,
    timeoutMs: optional(count),
    sentAt: optional(count),
    turnId: optional(id),
    childId: optional(text),
  }),
  ToolCallCancel: frame("ToolCallCancel", { ...call, reason: text }),
  CallUpdate: frame("CallUpdate", { ...listener, seq: optional(count), call: callState }),
  Refreshed: frame("Refreshed", { requestId: optional(count), expiresInMs: optional(count) }),
  Error: frame("Error", {
    code: text,
    message: text,
    requestId: optional(count),
    conversationId: optional(id),
    ticket: optional(id),
  }),
};

type FramesOf<Schemas> = { [Type in keyof Schemas]: z.output<Schemas[Type]> };

/** A frame that a client sends; give a type to pick one. */
export type ClientFrame<Type extends keyof typeof clientFrames = keyof typeof clientFrames> = FramesOf<
  typeof clientFrames
>[Type];

/** A frame that a server sends; give a type to pick one. */
export type ServerFrame<Type extends keyof typeof serverFrames = keyof typeof serverFrames> = FramesOf<
  typeof serverFrames
>[Type];

export type Frame = ClientFrame | ServerFrame;

/** What running a tool came to: the part of a `ReplyToTool` that is not its address. */
export type ToolResult = Pick<ClientFrame<"ReplyToTool">, "output" | "content" | "isError" | "error">;
