export type { CodecName } from "../base/codec/codec.js";
export { defineTool } from "../base/define-tool.js";
export type { RuleFields } from "../base/rules/rule.js";
export type { ApprovalAnswer, ApprovalRequest, Approve, Person, StandingGrant } from "../protocol/approval.js";
export type { Answer, AskUserOutput, Question, QuestionOption } from "../protocol/builtin/ask-user.js";
export {
  type Block,
  type BlockInput,
  type Content,
  content,
  type ImageBlock,
  type TextBlock,
} from "../protocol/content.js";
export { ToolferryError } from "../protocol/errors.js";
export type { CallError, ClientNeed, ErrorCode, Ran } from "../protocol/outcome.js";
export type {
  CommandPart,
  Effect,
  FileChange,
  JsonSchema,
  Preparation,
  Sensitivity,
  Tool,
  ToolContext,
  ToolDefinition,
  ToolSpec,
} from "../protocol/tool.js";
export { ToolError, type ToolErrorOptions } from "../protocol/tool-error.js";
export type { TrustMode } from "../protocol/trust.js";
export { type AskUserReply, type AskUserRequest, askUserTool } from "./ask-user.js";
export type { ReconnectOptions } from "./backoff.js";
export {
  type Client,
  type ClientEvents,
  type ClientState,
  type ConnectOptions,
  connect,
  type WaitForServerOptions,
} from "./client.js";
export type { Device, DeviceEvents, Invitation, StandByOptions } from "./device.js";
export type { TokenSource } from "./dial.js";
export type { Listener, ListenerEvents, ListenOptions } from "./listener.js";
export {
  type ApprovalPrompt,
  type Prompt,
  type PromptStore,
  promptStore,
  type QuestionPrompt,
} from "./prompt-store.js";
export type { ListenerRule, ListenerRuleCall, ListenerRules } from "./rules.js";
export type { DiskState } from "./state.js";
export type { CallHistory, ConversationGrant, Peer, WatchedCall } from "./watched-call.js";
