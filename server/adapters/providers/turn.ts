import { checkKeys, checkRange, isId } from "../../../base/options.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { BatchCall, BatchOptions } from "../../batch.js";
import type { Conversation } from "../../conversation.js";
import type { ImageOptions } from "./images.js";
import { checkConversation } from "./offer.js";

/** How to run a response's calls: the options of `dispatchBatch`, and a limit on images. */
export interface ToolResultsOptions extends Omit<BatchOptions, "turnId">, ImageOptions {
  /**
   * By default the response's id, if it is long and varied enough to be unique, so that answering one response twice
   * runs nothing twice. `false` uses none.
   */
  turnId?: string | false;
}

/** The batch options that are not tied to one response, unlike `signal` and `turnId`. */
export const REUSABLE_OPTIONS = ["timeoutMs", "listener", "concurrency", "onProgress", "onOutcome"];
export const TURN_OPTIONS = [...REUSABLE_OPTIONS, "signal", "turnId", "maxImageSide"];

/**
 * Stands in for the arguments of a call that the model did not finish. It fails as cut-off JSON, and the model is told
 * so.
 */
export const CUT_OFF = "{";

/**
 * The name under which to dispatch a call that is meant for no tool of the conversation. No tool's name has a dot, so
 * the call fails as any unknown tool's does, and cannot run a tool that shares its bare name.
 */
export const foreignName = (group: unknown, name: unknown): string => `${group}.${name}`;

/** A call to dispatch, or the outcome of one that the adapter has answered itself. */
export type TurnCall = BatchCall | Outcome;

/** Runs a response's calls as one batch. `owner` is the function that the user called. */
export async function runTurn(
  owner: string,
  conversation: Conversation,
  response: { id: unknown; calls: TurnCall[] },
  options: ToolResultsOptions,
): Promise<Outcome[]> {
  checkConversation(owner, conversation);
  checkKeys(owner, options, TURN_OPTIONS);
  const { turnId = looksUnique(response.id) && response.id, maxImageSide, ...batchOptions } = options;
  checkRange("maxImageSide", maxImageSide, 1, Infinity);
  const calls = response.calls.filter((call): call is BatchCall => !("ok" in call));
  const outcomes = await conversation.dispatchBatch(calls, {
    ...batchOptions,
    turnId: turnId === false ? undefined : turnId,
  });
  let next = 0;
  return response.calls.map((call) => ("ok" in call ? call : (outcomes[next++] as Outcome)));
}

/** Makes a call from fields that the provider may have left out. The pipeline refuses a call without a name. */
export function callOf(id: unknown, name: unknown, args: unknown): BatchCall {
  return { id: typeof id === "string" ? id : undefined, name: typeof name === "string" ? name : "", args };
}

/**
 * Some OpenAI-compatible servers give ids such as `chatcmpl-412`. Used as a `turnId`, a repeated id would return an old
 * turn's outcomes.
 */
function looksUnique(id: unknown): id is string {
  if (!isId(id)) return false;
  const tail = id.replace(/^[a-z]+[-_]/, "");
  return tail.length >= 16 && new Set(tail).size >= 8 && /[0-9A-Z]/.test(tail);
}
