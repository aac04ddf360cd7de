import { checkDuration, checkId, checkKeys } from "../../../base/options.js";
import { describeThrown, ToolferryError } from "../../../protocol/errors.js";
import type { Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { BatchCall, BatchOptions } from "../../batch.js";
import type { Conversation } from "../../conversation.js";
import type { DispatchOptions, ToolCall } from "../../hook/call.js";
import { onAbort } from "../../hook/signals.js";
import { EventStream } from "./event-stream.js";
import { outcomeJson, outcomesJson } from "./outcome-json.js";
import { invalidRequest, jsonResponse } from "./refusal.js";

const MAX_BATCH_CALLS = 1000;
const CALL_KEYS = ["id", "name", "args"];
const OPTION_KEYS = ["turnId", "timeoutMs", "listener", "waitForClientMs"];

type DispatchRequest = { options: DispatchOptions } & ({ call: ToolCall } | { calls: BatchCall[] });

/**
 * Dispatches the call or the batch in `body`, and answers with JSON or with events.
 * @throws ToolferryError if nothing was dispatched.
 */
export async function answerCalls(conversation: Conversation, request: Request, body: unknown): Promise<Response> {
  const wanted = readDispatchRequest(body);
  const hangUp = new AbortController();
  // With a turnId the caller can dispatch again to get the outcome, so hanging up does not cancel the call.
  const signal = wanted.options.turnId === undefined ? hangUp.signal : undefined;
  if (request.signal.aborted) hangUp.abort();
  const unwatch = onAbort(request.signal, () => hangUp.abort());
  const run = (options: BatchOptions) => dispatch(conversation, wanted, { ...options, signal }).finally(unwatch);

  if (!wantsEvents(request)) {
    const result = await run({});
    return jsonResponse(Array.isArray(result) ? outcomesJson(result) : outcomeJson(result));
  }
  const events = new EventStream(hangUp);
  run({
    onProgress: (update, at) => events.progress({ ...at, update }),
    onOutcome: (outcome, { index }) => events.outcome(outcomeJson({ index, ...outcome })),
  }).then(
    () => events.end(),
    (error) => events.fail(error),
  );
  return events.response;
}

async function dispatch(
  conversation: Conversation,
  wanted: DispatchRequest,
  given: BatchOptions,
): Promise<Outcome | Outcome[]> {
  if ("calls" in wanted) return conversation.dispatchBatch(wanted.calls, { ...wanted.options, ...given });
  const at = { index: 0, callId: wanted.call.id };
  const onProgress = given.onProgress && ((update: unknown) => given.onProgress?.(update, at));
  const outcome = await conversation.dispatch(wanted.call, { ...wanted.options, signal: given.signal, onProgress });
  given.onOutcome?.(outcome, at);
  return outcome;
}

function wantsEvents({ headers }: Request): boolean {
  return /(^|,)\s*text\/event-stream\s*(;|,|$)/i.test(headers.get("accept") ?? "");
}

/**
 * Refuses a request that the calling program built wrongly. A model's mistakes within a call become that call's
 * outcome.
 */
function readDispatchRequest(body: unknown): DispatchRequest {
  if (!isRecord(body)) throw invalidRequest("The body must be an object: { id, name, args } or { calls }.");
  const { calls, id, name, args } = body;
  if (Array.isArray(calls) && calls.length > MAX_BATCH_CALLS) {
    throw new ToolferryError("too_large", `A batch has at most ${MAX_BATCH_CALLS} calls, not ${calls.length}.`);
  }
  try {
    if (calls === undefined) {
      checkArgsField("A call", body);
      checkKeys("A call", body, [...CALL_KEYS, ...OPTION_KEYS]);
      return { call: { id, name, args } as ToolCall, options: readOptions(body) };
    }
    checkKeys("A batch", body, ["calls", ...OPTION_KEYS]);
    if (!Array.isArray(calls)) throw new TypeError("calls must be an array of { id, name, args }.");
    for (const [index, call] of calls.entries()) {
      if (!isRecord(call)) throw new TypeError(`calls[${index}] must be an object: { id, name, args }.`);
      checkArgsField(`calls[${index}]`, call);
      checkKeys(`calls[${index}]`, call, CALL_KEYS);
    }
    return { calls, options: readOptions(body) };
  } catch (error) {
    throw invalidRequest(describeThrown(error).slice(0, 500));
  }
}

function checkArgsField(owner: string, call: object): void {
  const field = ["input", "arguments", "parameters"].find((key) => key in call);
  if (field) throw new TypeError(`${owner} has no option "${field}". Give the arguments as "args".`);
}

/** Reads the dispatch options. `null` means "absent", which is how many languages write that. */
function readOptions(body: Record<string, unknown>): DispatchOptions {
  const options: DispatchOptions = Object.fromEntries(OPTION_KEYS.map((key) => [key, body[key] ?? undefined]));
  checkDuration("timeoutMs", options.timeoutMs);
  checkDuration("waitForClientMs", options.waitForClientMs, 0);
  for (const key of ["turnId", "listener"] as const) if (options[key] !== undefined) checkId(key, options[key]);
  return options;
}
