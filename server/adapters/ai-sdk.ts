import * as ai from "ai";
import { checkKeys, checkRange } from "../../base/options.js";
import type { CallError, Outcome } from "../../protocol/outcome.js";
import type { BatchOptions } from "../batch.js";
import type { Conversation } from "../conversation.js";
import { PartsWithImages } from "./providers/ai-sdk-images.js";
import { IMAGE_RULES, type ImageOptions, type ImageRules, withMaxSide } from "./providers/images.js";
import { checkConversation, providerTools, type ToolsOptions } from "./providers/offer.js";
import { imagesIn, type Part, partsOf, textIn } from "./providers/parts.js";
import { Step } from "./providers/step.js";
import { REUSABLE_OPTIONS } from "./providers/turn.js";

export { imagesAfterResults } from "./providers/ai-sdk-images.js";
export type { ImageOptions } from "./providers/images.js";
export type { ToolWarning } from "./providers/offer.js";

/** How to list the tools, and how to run each step's calls. The SDK's `abortSignal` cancels them. */
export interface AiSdkToolsOptions extends ToolsOptions, ImageOptions, Omit<BatchOptions, "signal" | "turnId"> {}

/**
 * The `output` of a tool result: a preliminary output for each progress update, then the final output. Images are
 * base64.
 */
export type AiSdkToolOutput =
  { state: "running"; progress: unknown } | { state: "finished"; ok: boolean; content: Part[]; error?: CallError };

type ModelOutput = ai.ToolResultPart["output"];
type ModelPart = Extract<ModelOutput, { type: "content" }>["value"][number];

/** The model may be from any provider, so an image must suit them all. */
const ANY_PROVIDER: ImageRules = { ...IMAGE_RULES.openai, ...IMAGE_RULES.anthropic, gif: "none" };
const MAX_UNREAD_UPDATES = 1000;
/** AI SDK 7 takes images as file parts, and logs a warning for version 6's form. */
const HAS_FILE_PARTS = "uploadFile" in ai;

/**
 * The conversation's tools, for `tools` of `generateText` and `streamText`. The calls of one step run as one batch.
 * @example
 * const { text } = await generateText({ model, prompt, tools: await aiSdkTools(conversation), stopWhen: stepCountIs(20) });
 */
export async function aiSdkTools(conversation: Conversation, options: AiSdkToolsOptions = {}): Promise<ai.ToolSet> {
  checkConversation("aiSdkTools", conversation);
  checkKeys("aiSdkTools", options, [...REUSABLE_OPTIONS, "onWarning", "maxImageSide"]);
  const { onWarning, maxImageSide, ...batchOptions } = options;
  checkRange("maxImageSide", maxImageSide, 1, Infinity);
  const rules = withMaxSide(ANY_PROVIDER, maxImageSide);
  // Making a batch checks the options, so that a bad option throws here instead of failing every call.
  conversation.batch(batchOptions);
  // The SDK gives every call of a step the same array of messages.
  const steps = new WeakMap<object, Step>();
  const stepOf = (messages: object, announcing: boolean): Step => {
    let step = steps.get(messages);
    if (!step || (announcing && step.isOver)) step = new Step(conversation.batch(batchOptions));
    steps.set(messages, step);
    return step;
  };
  const tools = await providerTools("aiSdkTools", conversation, { onWarning }, { plainNames: true });
  return Object.fromEntries(
    tools.map(({ name, description, schema }): [string, ai.ToolSet[string]] => {
      const tool: ai.Tool<unknown, AiSdkToolOutput> = {
        type: "dynamic",
        description,
        // Left unset, OpenAI's Responses API would make every optional argument required.
        strict: false,
        // This schema has no validator, so the pipeline checks the arguments, against the tool's original schema.
        inputSchema: ai.jsonSchema(schema as ai.JSONSchema7),
        onInputAvailable: ({ input, toolCallId, messages }) =>
          stepOf(messages, true).announce({ id: toolCallId, name, args: input }),
        execute: (args, { toolCallId, messages = [], abortSignal: signal }) =>
          outputsOf(rules, (onProgress) =>
            stepOf(messages, false).execute({ id: toolCallId, name, args }, { signal, onProgress }),
          ),
        toModelOutput: ({ output }) => toModelOutput(output),
      };
      return [name, tool];
    }),
  );
}

async function* outputsOf(
  rules: ImageRules,
  run: (onProgress: (update: unknown) => void) => Promise<Outcome>,
): AsyncGenerator<AiSdkToolOutput> {
  const updates: unknown[] = [];
  let wake: (() => void) | undefined;
  let running = true;
  const settled = run((update) => {
    if (updates.push(update) > MAX_UNREAD_UPDATES) updates.shift();
    wake?.();
  });
  const stop = (): void => {
    running = false;
    wake?.();
  };
  settled.then(stop, stop);
  while (running || updates.length > 0) {
    if (updates.length > 0) yield { state: "running", progress: updates.shift() };
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  const outcome = await settled;
  const { ok, error } = outcome;
  yield { state: "finished", ok, content: partsOf(outcome, rules), ...(error && { error }) };
}

function toModelOutput(output: AiSdkToolOutput): ModelOutput {
  // A chat that was saved in the middle of a call has an update as that call's output.
  if (output?.state !== "finished") {
    const value =
      "Error (cancelled): The call was interrupted. It may have run. Check its effects before you repeat it.";
    return { type: "error-text", value };
  }
  const { ok, content } = output;
  if (imagesIn(content).length > 0) return { type: "content", value: PartsWithImages.from(content, toModelPart) };
  return { type: ok ? "text" : "error-text", value: textIn(content) };
}

function toModelPart(part: Part): ModelPart {
  if (part.type === "text") return part;
  const { mimeType: mediaType, data } = part;
  const image: { type: string; mediaType: string; data: unknown } = HAS_FILE_PARTS
    ? { type: "file", mediaType, data: { type: "data", data } }
    : { type: "image-data", mediaType, data };
  // Each version's types know only one of the two forms.
  return image as ModelPart;
}
