import { DENIALS } from "../base/approval.js";
import { checkInput, type InputResult } from "../base/input/index.js";
import { deniedResult, failedResult, returnedResult, thrownResult } from "../base/result.js";
import { toValue } from "../base/values.js";
import type { ApprovalRequest } from "../protocol/approval.js";
import { describeThrown } from "../protocol/errors.js";
import type { ToolResult } from "../protocol/frames.js";
import type { Tool } from "../protocol/tool.js";
import { isRecord } from "../protocol/value.js";
import { type Authorized, askPerson, checkNotStopped, Gate } from "./gate.js";
import type { HostRules } from "./host-rules.js";
import type { CallHost, OpenCall } from "./open-call.js";

/** What a call needs of the listener that runs it. */
export interface Host extends CallHost {
  readonly rules: HostRules;
  tool(name: string): Tool | undefined;
}

type MaybePromise<T> = T | Promise<T>;

/** Takes a call through the client's stages (validate, local approval, run) and sends its one result. */
export function runCall(call: OpenCall, host: Host | undefined): void {
  const finish = (result: ToolResult): void => call.channel.finish(call, result);
  const fail = (thrown: unknown): void => finish(thrownResult(thrown, call.channel.limits));
  let result: MaybePromise<ToolResult>;
  try {
    result = call.forward.purpose === "approve" ? answerApproval(call, host) : validate(call, host);
  } catch (thrown) {
    return fail(thrown);
  }
  if (result instanceof Promise) result.then(finish, fail);
  else finish(result);
}

function validate(call: OpenCall, host: Host | undefined): MaybePromise<ToolResult> {
  const { name, args } = call.forward;
  const tool = host?.tool(name);
  if (!host || !tool) return failedResult("unknown_tool", `The client no longer offers "${name}".`);
  let input: MaybePromise<InputResult>;
  try {
    input = checkInput(tool, toValue(args ?? {}, call.channel.limits));
  } catch (error) {
    return failedResult("invalid_arguments", `The arguments cannot be used: ${describeThrown(error)}.`);
  }
  const next = (checked: InputResult): MaybePromise<ToolResult> =>
    checked.ok ? approve(call, host, tool, checked.args) : failedResult("invalid_arguments", checked.message);
  return input instanceof Promise ? input.then(next) : next(input);
}

function approve(call: OpenCall, host: Host, tool: Tool, args: unknown): MaybePromise<ToolResult> {
  const { purpose, terms } = call.forward;
  const free = host.rules.modeFor(tool) === "full" || (tool.effect === "read" && !tool.prepare);
  if (free && !host.rules.lists && !purpose && !terms) return run(call, host, tool, { args });
  const gate = new Gate(call, host, tool);
  const input = { raw: call.forward.args ?? {}, args };
  if (purpose) return gate.describe(input).then((prepared) => returnedResult(prepared, call.channel.limits));
  return gate.authorize(input).then((authorized) => run(call, host, tool, authorized));
}

function run(call: OpenCall, host: Host, tool: Tool, authorized: Authorized): MaybePromise<ToolResult> {
  const recorded = call.stopped ? undefined : call.channel.journal?.starting(call, tool);
  return recorded ? recorded.then(() => handle(call, host, tool, authorized)) : handle(call, host, tool, authorized);
}

function handle(call: OpenCall, host: Host, tool: Tool, { args, prepared }: Authorized): MaybePromise<ToolResult> {
  checkNotStopped(call);
  const { limits } = call.channel;
  const returned = tool.run(args, call.context(host, prepared));
  if (typeof (returned as PromiseLike<unknown> | undefined)?.then !== "function")
    return returnedResult(returned, limits);
  return Promise.resolve(returned).then((value) => returnedResult(value, limits));
}

/**
 * Asks the person to approve a call for the server. That call may run on any client, and the answer does not loosen
 * this listener's own rules.
 */
async function answerApproval(call: OpenCall, host: Host | undefined): Promise<ToolResult> {
  const request = toValue(call.forward.args, call.channel.limits);
  const shown =
    isRecord(request) && ["name", "summary", "effect", "covers"].every((key) => typeof request[key] === "string");
  if (!shown) return failedResult("invalid_arguments", "The approval request is malformed.");
  if (!host?.rules.approve) return deniedResult("no_approver", DENIALS.no_approver());
  return { output: await askPerson(call, host.rules.approve, request as unknown as ApprovalRequest) };
}
