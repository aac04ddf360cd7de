// The fields of every frame. frame-schemas.ts makes zod schemas of them, and frames.ts has their types.
import { MAX_ID_LENGTH, MAX_REPORTED_GRANTS, MAX_TIMER_MS, MAX_UNFINISHED_FRAMES } from "./limits.js";
import * as s from "./shape.js";
import { EFFECTS } from "./trust.js";
import { isBytes, isRecord } from "./value.js";

const text = s.string();
const flag = s.optional(s.boolean());
const id = s.string(1, MAX_ID_LENGTH);
const count = s.number(0);
const duration = s.number(0, MAX_TIMER_MS);
const value = s.optional(s.unknown());
const bytes = s.custom<Uint8Array>(isBytes, "expected bytes");
const object = s.custom<Record<string, unknown>>(isRecord, "expected an object");

const frame = <Type extends string, Of extends s.Fields>(type: Type, fields: Of) =>
  s.object({ type: s.literal(type), ...fields });

/** A client with one listener per conversation needs no `listenerId`. */
const listener = { conversationId: id, listenerId: s.optional(count) };
const call = { ...listener, ticket: id };

const block = () =>
  s.either(
    s.object({ type: s.literal("text"), text }),
    s.object({ type: s.literal("image"), mimeType: text, data: bytes }),
  );

const reportedError = () =>
  s.object({
    code: s.optional(text),
    message: s.optional(text),
    ran: s.optional(s.oneOf(["no", "yes", "maybe"])),
    retryable: flag,
    category: s.optional(id),
    retryAfterMs: s.optional(duration),
  });

const person = s.object({ subject: s.optional(text), name: s.optional(text) });
const callState = s.object({
  /** Unique, unlike the model's `callId`. */
  key: id,
  callId: id,
  name: text,
  state: text,
  turnId: s.optional(id),
  childId: s.optional(text),
  args: value,
  executor: s.optional(s.object({ id: text, name: s.optional(text) })),
  elapsedMs: s.optional(count),
  runningMs: s.optional(count),
  approvedBy: s.optional(person),
  need: s.optional(text),
  askedOn: s.optional(text),
  endedBy: s.optional(person),
  finishedAt: s.optional(count),
  progress: value,
  progressSeq: s.optional(count),
  outcome: s.optional(object),
});

/** The call that a message in chunks or pieces replies to. */
const reply = s.optional(s.object({ ...call, callId: id }));
const pieceId = s.string(0, 2 * MAX_ID_LENGTH);
const unfinished = s.optional(
  s.array(s.object({ id: pieceId, offset: count, total: count, checksum: count }), MAX_UNFINISHED_FRAMES),
);

const bothWays = {
  Message: frame("Message", { ...listener, seq: s.optional(count), data: value }),
  Ack: frame("Ack", { tickets: s.optional(s.array(id)), messages: s.optional(count) }),
  Ping: frame("Ping", { id: s.optional(count) }),
  Pong: frame("Pong", { id: s.optional(count), now: s.optional(count) }),
  Chunk: frame("Chunk", { offset: count, total: count, data: bytes, reply }),
  Piece: frame("Piece", {
    id: pieceId,
    offset: count,
    total: count,
    data: bytes,
    inflated: s.optional(count),
    more: flag,
    reply,
  }),
  PieceAck: frame("PieceAck", { pieces: count }),
  PieceDrop: frame("PieceDrop", { id: pieceId }),
};

const makeClientShapes = () => ({
  ...bothWays,
  Hello: frame("Hello", {
    token: s.optional(text),
    features: s.optional(s.array(text)),
    resume: s.optional(s.object({ clientId: id, secret: id })),
    replaces: s.optional(id),
  }),
  Listen: frame("Listen", {
    ...listener,
    requestId: s.optional(count),
    // Each tool is checked later by itself, so that one bad tool does not get the whole list refused.
    tools: s.optional(s.array(s.unknown())),
    name: s.optional(id),
    watch: flag,
    approves: flag,
    acceptsRemoteApprovals: flag,
    info: value,
    /** The listener answers an `Invite`, and may be asked to leave when it is idle. */
    invited: flag,
    /** Its own standing grants. A listener that reports some obeys `DropGrant`. */
    grants: s.optional(s.array(s.object({ id, covers: id }), MAX_REPORTED_GRANTS)),
  }),
  GetGrants: frame("GetGrants", { ...listener, requestId: s.optional(count) }),
  RevokeGrant: frame("RevokeGrant", { ...listener, requestId: s.optional(count), id }),
  Stop: frame("Stop", { ...listener, requestId: s.optional(count), key: s.optional(id) }),
  GetHistory: frame("GetHistory", {
    ...listener,
    requestId: s.optional(count),
    before: s.optional(count),
    limit: s.optional(count),
  }),
  StandBy: frame("StandBy", { requestId: s.optional(count), name: id, info: value }),
  StandDown: frame("StandDown", { name: id }),
  Decline: frame("Decline", { conversationId: id, device: id }),
  Unlisten: frame("Unlisten", listener),
  ReplyToTool: frame("ReplyToTool", {
    ...listener,
    callId: id,
    ticket: s.optional(id),
    output: value,
    content: s.optional(s.array(block())),
    isError: flag,
    error: s.optional(reportedError()),
  }),
  ToolProgress: frame("ToolProgress", { ...call, update: value, partial: flag }),
  ToolStatus: frame("ToolStatus", {
    ...call,
    state: s.oneOf(["waiting", "approved", "prepared"]),
    args: value,
    scope: s.optional(text),
    allEdits: flag,
    parts: s.optional(s.array(s.unknown())),
    effect: s.optional(s.oneOf(EFFECTS)),
    caution: s.optional(text),
  }),
  Reconcile: frame("Reconcile", {
    listeners: s.array(s.object(listener)),
    open: s.array(s.object(call)),
    messages: count,
    unfinished,
    restarted: s.optional(s.boolean()),
  }),
  Refresh: frame("Refresh", { requestId: s.optional(count), token: text }),
  Goodbye: frame("Goodbye", {}),
});

/** The shape of each frame that a client sends, by type. Made by a pure call, so that a client's bundle drops them. */
export const clientShapes = /* @__PURE__ */ makeClientShapes();

/** The shape of each frame that a server sends, by type. */
export const serverShapes = {
  ...bothWays,
  Welcome: frame("Welcome", {
    clientId: s.optional(id),
    features: s.optional(s.array(text)),
    limits: s.optional(
      s.object({
        maxMessageBytes: count,
        maxValueBytes: count,
        maxValueItems: count,
        maxObjectKeys: s.optional(count),
        maxDepth: count,
      }),
    ),
    now: s.optional(count),
    heartbeatMs: s.optional(duration),
    expiresInMs: s.optional(count),
    resume: s.optional(
      s.object({ secret: id, windowMs: duration, resumed: s.boolean(), messages: s.optional(count), unfinished }),
    ),
  }),
  Listening: frame("Listening", {
    ...listener,
    requestId: s.optional(count),
    id: s.optional(text),
    refused: s.optional(s.array(s.object({ name: text, reason: text }))),
  }),
  Done: frame("Done", { requestId: s.optional(count), value }),
  Invite: frame("Invite", { conversationId: id, device: id, context: value }),
  DropGrant: frame("DropGrant", { ...listener, id }),
  StopTasks: frame("StopTasks", { ...listener, seq: s.optional(count) }),
  Idle: frame("Idle", listener),
  DeviceClosed: frame("DeviceClosed", { name: id, code: text, message: text }),
  /** With `device`, it is for that device's idle listener, which has no `listenerId`. */
  ListenerClosed: frame("ListenerClosed", { ...listener, device: s.optional(id), code: text, message: text }),
  ToolCallForward: frame("ToolCallForward", {
    ...call,
    callId: id,
    name: text,
    args: value,
    timeoutMs: s.optional(count),
    sentAt: s.optional(count),
    turnId: s.optional(id),
    childId: s.optional(text),
    traceparent: s.optional(id),
    purpose: s.optional(s.oneOf(["prepare", "approve"])),
    terms: s.optional(
      s.object({
        digest: s.optional(text),
        approved: flag,
        mustAsk: s.optional(text),
        provisional: flag,
        effect: s.optional(s.oneOf(EFFECTS)),
      }),
    ),
  }),
  ToolCallProceed: frame("ToolCallProceed", { ...call, timeoutMs: s.optional(count), sentAt: s.optional(count) }),
  ToolCallCancel: frame("ToolCallCancel", { ...call, reason: text }),
  CallUpdate: frame("CallUpdate", { ...listener, seq: s.optional(count), call: callState }),
  Presence: frame("Presence", {
    ...listener,
    listeners: s.array(
      s.object({
        id: text,
        subject: text,
        name: s.optional(text),
        connected: s.boolean(),
        info: value,
        tools: s.array(s.object({ name: text, effect: text })),
      }),
    ),
  }),
  Gap: frame("Gap", { seq: s.optional(count) }),
  Refreshed: frame("Refreshed", { requestId: s.optional(count), expiresInMs: s.optional(count) }),
  Error: frame("Error", {
    code: text,
    message: text,
    requestId: s.optional(count),
    conversationId: s.optional(id),
    ticket: s.optional(id),
  }),
};
