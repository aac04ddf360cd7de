import { checkInput, type InputResult } from "../protocol/check-input.js";
import { describeThrown } from "../protocol/errors.js";
import type { ToolResult } from "../protocol/frames.js";
import { failedResult, returnedResult, thrownResult } from "../protocol/result.js";
import type { Tool } from "../protocol/tool.js";
import { toValue } from "../protocol/values.js";
import type { OpenCall } from "./open-call.js";

/** A listener, as a call that it runs sees it. */
export interface Host {
  readonly signal: AbortSignal;
  tool(name: string): Tool | undefined;
}

type MaybePromise<T> = T | Promise<T>;

/** Takes a call through the client's stages (validate, run) and hands in its one result. */
export function runCall(call: OpenCall, host: Host | undefined): void {
  const finish = (result: ToolResult): void => call.channel.finish(call, result);
  const fail = (thrown: unknown): void => finish(thrownResult(thrown, call.channel.limits));
  try {
    const result = validate(call, host);
    if (result instanceof Promise) result.then(finish, fail);
    else finish(result);
  } catch (thrown) {
    fail(thrown);
  }
}

function validate(call: OpenCall, host: Host | undefined): MaybePromise<ToolResult> {
  const { name } = call.forward;
  const tool = host?.tool(name);
  if (!host || !tool) return failedResult("unknown_tool", `The client no longer offers "${name}".`);
  let input: MaybePromise<InputResult>;
  try {
    input = checkInput(tool, toValue(call.forward.args ?? {}, call.channel.limits));
  } catch (error) {
    return failedResult("invalid_arguments", `The arguments cannot be used: ${describeThrown(error)}.`);
  }
  const next = (checked: InputResult): MaybePromise<ToolResult> =>
    checked.ok ? run(call, host, tool, checked.args) : failedResult("invalid_arguments", checked.message);
  return input instanceof Promise ? input.then(next) : next(input);
}

function run(call: OpenCall, host: Host, tool: Tool, args: unknown): MaybePromise<ToolResult> {
  if (call.stopped) return failedResult("cancelled", "The call was cancelled before it started.", "no");
  const { limits } = call.channel;
  const returned = tool.run(args, call.context(host.signal));
  if (typeof (returned as PromiseLike<unknown> | undefined)?.then !== "function")
    return returnedResult(returned, limits);
  return Promise.resolve(returned).then((value) => returnedResult(value, limits));
}
