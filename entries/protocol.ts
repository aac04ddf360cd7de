export { type Codec, type CodecName, DecodeError, type RawFrame } from "../base/codec/codec.js";
export { codecs } from "../base/codec/index.js";
export {
  type ContractOptions,
  type SchemaInput,
  type SchemaOutput,
  type ToolContract,
  toolContract,
} from "../base/tool-contract.js";
export type { Answer, AskUserArgs, AskUserOutput, Question, QuestionOption } from "../protocol/builtin/ask-user.js";
export { builtinTools } from "../protocol/builtin/index.js";
export type { BashOutput, TaskListOutput, TaskOutput, TaskSummary } from "../protocol/builtin/shell.js";
export { type CloseCause, closeCodes } from "../protocol/close-codes.js";
export {
  type Block,
  type BlockInput,
  type Content,
  content,
  type ImageBlock,
  type TextBlock,
} from "../protocol/content.js";
export { ToolferryError } from "../protocol/errors.js";
export { clientFrames, serverFrames } from "../protocol/frame-schemas.js";
export type { ClientFrame, Frame, ServerFrame } from "../protocol/frames.js";
export { defaultLimits, type Limits, type WireLimits } from "../protocol/limits.js";
export type { CallError, ErrorCode, Failure, Outcome, Ran, Success } from "../protocol/outcome.js";
export type { Effect, JsonSchema, Sensitivity, StandardSchema, ToolDeclaration, ToolSpec } from "../protocol/tool.js";
