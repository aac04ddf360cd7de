export type { Logger } from "../base/log.js";
export type { RuleFields } from "../base/rules/rule.js";
export type { ApprovalAnswer, ApprovalRequest, Approve, Person, StandingGrant } from "../protocol/approval.js";
export {
  type Block,
  type BlockInput,
  type Content,
  content,
  type ImageBlock,
  type TextBlock,
} from "../protocol/content.js";
export { ToolferryError } from "../protocol/errors.js";
export type { Limits } from "../protocol/limits.js";
export type { CallError, ClientNeed, ErrorCode, Failure, Outcome, Ran, Success } from "../protocol/outcome.js";
export type {
  CommandPart,
  Effect,
  FileChange,
  JsonSchema,
  Preparation,
  Sensitivity,
  Tool,
  ToolContext,
  ToolDeclaration,
  ToolDefinition,
  ToolSpec,
} from "../protocol/tool.js";
export { ToolError, type ToolErrorOptions } from "../protocol/tool-error.js";
export type { TrustMode } from "../protocol/trust.js";
export type { Batch, BatchCall, BatchOptions, BatchPosition } from "./batch.js";
export type { CallFinishedEvent, CallStateEvent, TelemetryOptions } from "./call-events.js";
export type { UnfinishedTurn } from "./cluster/journal/unfinished.js";
export type { CallOptions, CheckedOutcome } from "./contract-call.js";
export type { ChildOptions, Conversation } from "./conversation.js";
export type { Invitee, InviteOptions } from "./devices/invitations.js";
export type { DeviceInfo } from "./devices/standby.js";
export type { ServerEvents } from "./events.js";
export type { DispatchOptions, ToolCall } from "./hook/call.js";
export type { RefusedTool } from "./hook/catalog.js";
export type { ToolHookEvents } from "./hook/hook.js";
export type { ListenerInfo, ListenerOptions } from "./hook/listener.js";
export type { ToolHookOptions } from "./hook/options.js";
export type { ListenerFrame, Permission } from "./hook/peer.js";
export type { LeaveReason } from "./hook/registry.js";
export type { LateReply, Reply, Resolution } from "./hook/replies.js";
export type { Hooks } from "./hooks.js";
export type { ToolServerOptions } from "./options.js";
export type { ClientNeededEvent } from "./pipeline/absence.js";
export type { DecisionEvent } from "./pipeline/audit.js";
export type { CallIdentity, CallInfo, CallKeys } from "./pipeline/call-info.js";
export type {
  BreakerOptions,
  BudgetOptions,
  GuardOptions,
  LoopOptions,
  RetryOptions,
} from "./pipeline/guards/options.js";
export type { BeforeCallResult } from "./pipeline/hooks/call-hooks.js";
export type { Overrule, Policy, PolicySource, Rule } from "./pipeline/policy/policy.js";
export type { Compress } from "./pipeline/shape/shape.js";
export type { SpoolOptions } from "./pipeline/shape/spool.js";
export type { ToolFilter } from "./pipeline/tool-filter.js";
export type { ServerToolContext } from "./server-tool.js";
export { defineTool, type ServerTool } from "./server-tool.js";
export { type MemoryStoreOptions, memoryStore } from "./store/memory.js";
export type { Store } from "./store/store.js";
export { ToolHook } from "./tool-hook.js";
export { createToolServer, type ServerStats, type ToolServer } from "./tool-server.js";
export type { Authenticate, AuthenticateOption, Credentials, Grant, GrantOptions } from "./transport/access.js";
export type { Revocation } from "./transport/authenticator.js";
export type { QuotaSource, Quotas } from "./transport/quotas.js";
export type { TokenOptions } from "./transport/tokens.js";
export type { WaitOptions } from "./wait-for-listener.js";
