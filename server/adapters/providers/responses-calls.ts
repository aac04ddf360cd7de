import type { Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { BatchCall } from "../../batch.js";
import { dataUrl, imagesIn, type Part, textIn } from "./parts.js";
import { type CommandOutput, patchCall, shellCalls, shellOutput } from "./responses-native.js";
import { callOf, foreignName, type TurnCall } from "./turn.js";

/** The fields that toolferry reads of an item of a response's `output`. */
export interface ResponsesItem {
  type: string;
  call_id?: unknown;
  name?: unknown;
  namespace?: unknown;
  arguments?: unknown;
  status?: unknown;
  caller?: unknown;
  environment?: unknown;
  execution?: unknown;
  action?: unknown;
  operation?: unknown;
}

type ResponsesPart = { type: "input_text"; text: string } | { type: "input_image"; image_url: string; detail: "auto" };

interface Paired {
  call_id: string;
  /** The call's own `caller`, which sends the answer to the model or to the program that made the call. */
  caller?: { type: "direct" } | { type: "program"; caller_id: string };
}

/** The input item that answers one call, or the message after all results that explains a blank screenshot. */
export type OpenAIResponsesResult =
  | (Paired & { type: "function_call_output"; output: string | ResponsesPart[] })
  | (Paired & { type: "custom_tool_call_output"; output: string | ResponsesPart[] })
  | (Paired & { type: "shell_call_output"; output: CommandOutput[]; max_output_length?: number })
  | (Paired & { type: "local_shell_call_output"; id: string; output: string })
  | (Paired & { type: "apply_patch_call_output"; status: "completed" | "failed"; output: string })
  | (Paired & { type: "computer_call_output"; output: { type: "computer_screenshot"; image_url: string } })
  | (Paired & { type: "tool_search_output"; execution: "client"; tools: never[]; output?: never })
  | { type: "message"; role: "user"; content: string; call_id?: never; output?: never };

/** One type of item that the client must answer. The next request is refused if any such item has no answer. */
export interface CallKind {
  /** Whether OpenAI runs this item itself. */
  isHosted?(item: ResponsesItem): boolean;
  /** What to dispatch for the item. */
  call(item: ResponsesItem): BatchCall;
  /** What to dispatch instead with `native`. It is at least one call. */
  nativeCalls?(item: ResponsesItem): TurnCall[];
  /** `parts` are those of the first outcome. */
  answer(paired: Paired, parts: Part[], outcomes: Outcome[], item: ResponsesItem): OpenAIResponsesResult;
  /** The answer has no place for text, so a failure's text is sent in a message after all the results. */
  holdsNoText?: true;
}

/** One grey pixel. An answer to a computer call must hold a screenshot. */
const BLANK_SCREEN =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNoaGgAAAMEAYFL09IQAAAAAElFTkSuQmCC";

/** A call of one of OpenAI's own tool types that no tool runs is dispatched to get the failure that answers it. */
const notOffered = (tool: string) => (item: ResponsesItem) => callOf(item.call_id, foreignName("openai", tool), {});

const KINDS: Record<string, CallKind> = {
  function_call: {
    call: (item) => callOf(item.call_id, item.name, item.arguments),
    answer: (paired, parts) => ({ type: "function_call_output", ...paired, output: outputOf(parts) }),
  },
  custom_tool_call: {
    call: (item) => callOf(item.call_id, foreignName("custom", item.name), {}),
    answer: (paired, parts) => ({ type: "custom_tool_call_output", ...paired, output: outputOf(parts) }),
  },
  shell_call: {
    isHosted: ({ environment }) => isRecord(environment) && environment.type !== "local",
    call: notOffered("shell"),
    nativeCalls: ({ call_id, action }) => shellCalls(call_id, action),
    answer: (paired, _, outcomes, { action }) => ({
      type: "shell_call_output",
      ...paired,
      ...shellOutput(action, outcomes),
    }),
  },
  local_shell_call: {
    call: notOffered("local_shell"),
    // The SDK's types pair this answer by `id`, and the API by `call_id`.
    answer: (paired, parts) => ({
      type: "local_shell_call_output",
      ...paired,
      id: paired.call_id,
      output: JSON.stringify({ error: textIn(parts) }),
    }),
  },
  apply_patch_call: {
    call: notOffered("apply_patch"),
    nativeCalls: ({ call_id, operation }) => [patchCall(call_id, operation)],
    answer: (paired, parts, [outcome]) => ({
      type: "apply_patch_call_output",
      ...paired,
      status: outcome?.ok ? "completed" : "failed",
      output: textIn(parts),
    }),
  },
  computer_call: {
    call: notOffered("computer"),
    answer: (paired) => ({
      type: "computer_call_output",
      ...paired,
      output: { type: "computer_screenshot", image_url: BLANK_SCREEN },
    }),
    holdsNoText: true,
  },
  tool_search_call: {
    isHosted: ({ execution }) => execution !== "client",
    call: notOffered("tool_search"),
    answer: (paired) => ({ type: "tool_search_output", ...paired, execution: "client", tools: [] }),
    holdsNoText: true,
  },
};

/** The items of a response that the client must answer: calls that OpenAI neither runs nor has answered. */
export function openCalls(output: readonly ResponsesItem[]): { item: ResponsesItem; kind: CallKind }[] {
  const answered = new Set(output.filter(({ type }) => /_output$/.test(type)).map(({ call_id }) => call_id));
  return output.flatMap((item) => {
    const kind = Object.hasOwn(KINDS, item.type) ? KINDS[item.type] : undefined;
    return kind && !kind.isHosted?.(item) && !answered.has(item.call_id) ? { item, kind } : [];
  });
}

/** The fields that tie an answer to its call. */
export function pairedWith({ caller }: ResponsesItem, { callId }: Outcome): Paired {
  return { call_id: callId, ...(isRecord(caller) && { caller: caller as Paired["caller"] }) };
}

function outputOf(parts: Part[]): string | ResponsesPart[] {
  if (imagesIn(parts).length === 0) return textIn(parts);
  return parts.map((part) =>
    part.type === "text"
      ? { type: "input_text", text: part.text }
      : { type: "input_image", image_url: dataUrl(part), detail: "auto" },
  );
}
