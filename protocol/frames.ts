import * as z from "zod/mini";
import { MAX_ID_LENGTH, MAX_TIMER_MS, MAX_UNFINISHED_FRAMES } from "./limits.js";
import { EFFECTS } from "./tool-schema.js";
import { isBytes, isRecord } from "./value.js";

/**
 * What a client can opt into through `Hello.features`. docs/protocol.md says what each feature requires of the client.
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

const text = z.string();
const flag = z.optional(z.boolean());
const id = z.string().check(z.minLength(1), z.maxLength(MAX_ID_LENGTH));
const count = z.number().check(z.gte(0));
const duration = z.number().check(z.gte(0), z.lte(MAX_TIMER_MS));
const value = z.optional(z.unknown());
const bytes = z.custom<Uint8Array>(isBytes, "expected bytes");
const object = z.custom<Record<string, unknown>>(isRecord, "expected an object");
const ran = z.enum(["no", "yes", "maybe"]);

const frame = <Type extends string, Shape extends z.core.$ZodShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape });

/** A client with one listener per conversation needs no `listenerId`. */
const listener = { conversationId: id, listenerId: z.optional(count) };
const call = { ...listener, ticket: id };

const block = z.union([
  z.object({ type: z.literal("text"), text }),
  z.object({ type: z.literal("image"), mimeType: text, data: bytes }),
]);

const reportedError = z.object({
  code: z.optional(text),
  message: z.optional(text),
  ran: z.optional(ran),
  retryable: flag,
  category: z.optional(id),
  retryAfterMs: z.optional(duration),
});

const person = z.object({ subject: z.optional(text), name: z.optional(text) });
const callState = z.object({
  /** Unique, unlike the model's `callId`. */
  key: id,
  callId: id,
  name: text,
  state: text,
  turnId: z.optional(id),
  childId: z.optional(text),
  args: value,
  executor: z.optional(z.object({ id: text, name: z.optional(text) })),
  elapsedMs: z.optional(count),
  runningMs: z.optional(count),
  approvedBy: z.optional(person),
  need: z.optional(text),
  askedOn: z.optional(text),
  endedBy: z.optional(person),
  finishedAt: z.optional(count),
  progress: value,
  outcome: z.optional(object),
});

/** The call that a message in chunks or pieces replies to. */
const reply = z.optional(z.object({ ...call, callId: id }));
const pieceId = z.string().check(z.maxLength(2 * MAX_ID_LENGTH));
const unfinished = z.optional(
  z
    .array(z.object({ id: pieceId, offset: count, total: count, checksum: count }))
    .check(z.maxLength(MAX_UNFINISHED_FRAMES)),
);

const bothWays = {
  Message: frame("Message", { ...listener, seq: z.optional(count), data: value }),
  Ack: frame("Ack", { tickets: z.optional(z.array(id)), messages: z.optional(count) }),
  Ping: frame("Ping", { id: z.optional(count) }),
  Pong: frame("Pong", { id: z.optional(count), now: z.optional(count) }),
  Chunk: frame("Chunk", { offset: count, total: count, data: bytes, reply }),
  Piece: frame("Piece", {
    id: pieceId,
    offset: count,
    total: count,
    data: bytes,
    inflated: z.optional(count),
    more: flag,
    reply,
  }),
  PieceAck: frame("PieceAck", { pieces: count }),
  PieceDrop: frame("PieceDrop", { id: pieceId }),
};

/** The zod schema of each frame that a client sends, by type. */
export const clientFrames = {
  ...bothWays,
  Hello: frame("Hello", {
    token: z.optional(text),
    features: z.optional(z.array(text)),
    resume: z.optional(z.object({ clientId: id, secret: id })),
    replaces: z.optional(id),
  }),
  Listen: frame("Listen", {
    ...listener,
    requestId: z.optional(count),
    // Each tool is checked later by itself, so that one bad tool does not get the whole list refused.
    tools: z.optional(z.array(z.unknown())),
    name: z.optional(id),
    watch: flag,
    approves: flag,
    acceptsRemoteApprovals: flag,
    info: value,
    /** The listener answers an `Invite`, and may be asked to leave when it is idle. */
    invited: flag,
  }),
  Stop: frame("Stop", { ...listener, requestId: z.optional(count), key: z.optional(id) }),
  GetHistory: frame("GetHistory", {
    ...listener,
    requestId: z.optional(count),
    before: z.optional(count),
    limit: z.optional(count),
  }),
  StandBy: frame("StandBy", { requestId: z.optional(count), name: id, info: value }),
  StandDown: frame("StandDown", { name: id }),
  Decline: frame("Decline", { conversationId: id, device: id }),
  Unlisten: frame("Unlisten", listener),
  ReplyToTool: frame("ReplyToTool", {
    ...listener,
    callId: id,
    ticket: z.optional(id),
    output: value,
    content: z.optional(z.array(block)),
    isError: flag,
    error: z.optional(reportedError),
  }),
  ToolProgress: frame("ToolProgress", { ...call, update: value, partial: flag }),
  ToolStatus: frame("ToolStatus", {
    ...call,
    state: z.enum(["waiting", "approved", "prepared"]),
    args: value,
    scope: z.optional(text),
    allEdits: flag,
    parts: z.optional(z.array(z.unknown())),
    effect: z.optional(z.enum(EFFECTS)),
    caution: z.optional(text),
  }),
  Reconcile: frame("Reconcile", {
    listeners: z.array(z.object(listener)),
    open: z.array(z.object(call)),
    messages: count,
    unfinished,
    restarted: z.optional(z.boolean()),
  }),
  Refresh: frame("Refresh", { requestId: z.optional(count), token: text }),
  Goodbye: frame("Goodbye", {}),
};

/** The zod schema of each frame that a server sends, by type. */
export const serverFrames = {
  ...bothWays,
  Welcome: frame("Welcome", {
    clientId: z.optional(id),
    features: z.optional(z.array(text)),
    limits: z.optional(
      z.object({
        maxMessageBytes: count,
        maxValueBytes: count,
        maxValueItems: count,
        maxObjectKeys: z.optional(count),
        maxDepth: count,
      }),
    ),
    now: z.optional(count),
    heartbeatMs: z.optional(duration),
    expiresInMs: z.optional(count),
    resume: z.optional(
      z.object({ secret: id, windowMs: duration, resumed: z.boolean(), messages: z.optional(count), unfinished }),
    ),
  }),
  Listening: frame("Listening", {
    ...listener,
    requestId: z.optional(count),
    id: z.optional(text),
    refused: z.optional(z.array(z.object({ name: text, reason: text }))),
  }),
  Done: frame("Done", { requestId: z.optional(count), value }),
  StandingBy: frame("StandingBy", { requestId: z.optional(count) }),
  Invite: frame("Invite", { conversationId: id, device: id, context: value }),
  Idle: frame("Idle", listener),
  DeviceClosed: frame("DeviceClosed", { name: id, code: text, message: text }),
  ListenerClosed: frame("ListenerClosed", { ...listener, code: text, message: text }),
  ToolCallForward: frame("ToolCallForward", {
    ...call,
    callId: id,
    name: text,
    args: value,
    timeoutMs: z.optional(count),
    sentAt: z.optional(count),
    turnId: z.optional(id),
    childId: z.optional(text),
    traceparent: z.optional(id),
    purpose: z.optional(z.enum(["prepare", "approve"])),
    terms: z.optional(
      z.object({
        digest: z.optional(text),
        approved: flag,
        mustAsk: z.optional(text),
        provisional: flag,
        effect: z.optional(z.enum(EFFECTS)),
      }),
    ),
  }),
  ToolCallProceed: frame("ToolCallProceed", { ...call, timeoutMs: z.optional(count), sentAt: z.optional(count) }),
  ToolCallCancel: frame("ToolCallCancel", { ...call, reason: text }),
  CallUpdate: frame("CallUpdate", { ...listener, seq: z.optional(count), call: callState }),
  Presence: frame("Presence", {
    ...listener,
    listeners: z.array(
      z.object({
        id: text,
        subject: text,
        name: z.optional(text),
        connected: z.boolean(),
        info: value,
        tools: z.array(z.object({ name: text, effect: text })),
      }),
    ),
  }),
  Gap: frame("Gap", { seq: z.optional(count) }),
  Refreshed: frame("Refreshed", { requestId: z.optional(count), expiresInMs: z.optional(count) }),
  Error: frame("Error", {
    code: text,
    message: text,
    requestId: z.optional(count),
    conversationId: z.optional(id),
    ticket: z.optional(id),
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

/** A frame from either side. */
export type Frame = ClientFrame | ServerFrame;

/** The result of running a tool: a `ReplyToTool` without the fields that identify the call. */
export type ToolResult = Pick<ClientFrame<"ReplyToTool">, "output" | "content" | "isError" | "error">;
