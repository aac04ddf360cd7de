export type { ApprovalAnswer, ApprovalRequest, Approve } from "../protocol/approval.js";
export type { Answer, AskUserOutput, Question, QuestionOption } from "../protocol/builtin/ask-user.js";
export type { CodecName } from "../protocol/codec/codec.js";
export {
  type Block,
  type BlockInput,
  type Content,
  content,
  type ImageBlock,
  type TextBlock,
} from "../protocol/content.js";
export { ToolferryError } from "../protocol/errors.js";
export type { CallError, ErrorCode, Ran } from "../protocol/outcome.js";
export {
  defineTool,
  type Effect,
  type JsonSchema,
  type Preparation,
  type Sensitivity,
  type Tool,
  type ToolContext,
  type ToolDefinition,
  type ToolSpec,
} from "../protocol/tool.js";
export { ToolError, type ToolErrorOptions } from "../protocol/tool-error.js";
export type { TrustMode } from "../protocol/trust.js";
export { type AskUserReply, type AskUserRequest, askUserTool } from "./ask-user.js";
export { type Client, type ClientEvents, type ClientState, type ConnectOptions, connect } from "./client.js";
export type { TokenSource } from "./dial.js";
export type { Listener, ListenerEvents, ListenOptions } from "./listener.js";
export type { ReconnectOptions } from "./reconnect.js";
export type { Peer, WatchedCall } from "./watched-call.js";
