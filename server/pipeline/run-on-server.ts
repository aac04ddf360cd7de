import { checkUnchanged, readPreparation } from "../../base/approval.js";
import { checkInput } from "../../base/input/index.js";
import { failedResult, returnedResult, thrownResult } from "../../base/result.js";
import { copyValue } from "../../base/values.js";
import type { ToolResult } from "../../protocol/frames.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Tool } from "../../protocol/tool.js";
import { timedOut } from "../hook/attempt.js";
import type { Call, Interruption } from "../hook/call.js";
import { Countdown } from "../hook/countdown.js";
import { fail, outcomeOf, type Subject } from "../hook/outcomes.js";
import { PartialOutput } from "../hook/partial-output.js";
import type { PipelineContext, ServerToolContext } from "./context.js";
import type { Stage } from "./stage.js";

type ServerTool = Tool<unknown, ServerToolContext>;
type Work = (tool: ServerTool, args: unknown, context: ServerToolContext, starting: () => void) => Promise<unknown>;

/** Runs the tools that live on the server; all others go on to be forwarded. */
export function runOnServer(context: PipelineContext): Stage {
  return (call, next) => {
    if (!call.tool.local) return next(call);
    return execute(context, call, call, async (tool, args, toolContext, starting) => {
      if (call.terms?.effect && tool.prepare) {
        toolContext.prepared = readPreparation(await tool.prepare(args, toolContext), tool.effect);
        checkUnchanged(call.terms, readPreparation(toolContext.prepared, tool.effect));
      }
      starting();
      return tool.run(args, toolContext);
    });
  };
}

export function prepareOnServer(context: PipelineContext, call: Call, subject: Subject): Promise<Outcome> {
  return execute(context, call, subject, async (tool, args, toolContext) => tool.prepare?.(args, toolContext));
}

/** Runs the application's code for a call, under the call's timeout and cancellation. */
function execute(context: PipelineContext, call: Call, subject: Subject, work: Work): Promise<Outcome> {
  const { hub } = context;
  const tool = call.tool.local as ServerTool;
  const controller = new AbortController();
  let state: "checking" | "running" | "ended" = "checking";
  const partial = new PartialOutput();
  const toolContext: ServerToolContext = {
    conversation: context.within(call),
    conversationId: call.conversation.id,
    callId: call.id,
    turnId: call.turnId,
    traceparent: call.traceparent,
    signal: controller.signal,
    listenerSignal: context.closed,
    prepared: undefined,
    progress(update, options) {
      const { output, isError } = returnedResult(update, hub.limits);
      if (state !== "running" || isError) return;
      if (options?.partial) partial.add(output);
      hub.pending.progress(call, output ?? null);
    },
  };
  const starting = (): void => {
    controller.signal.throwIfAborted();
    state = "running";
    call.acted = true;
    hub.watchers.show(call, "running");
  };
  const result = async (): Promise<ToolResult> => {
    const input = await checkInput(tool, copyValue(call.args));
    if (!input.ok) return failedResult("invalid_arguments", input.message);
    return returnedResult(await work(tool, input.args, toolContext, starting), hub.limits);
  };

  return new Promise((resolve) => {
    const end = (outcome: () => Outcome): void => {
      if (state === "ended") return;
      resolve(outcome());
      state = "ended";
      call.waiter = call.clock = undefined;
      clock.stop();
      call.stopRunning();
      for (const nested of call.nested ?? [])
        nested.interrupt({ code: "cancelled", message: "The call that made it has ended." });
    };
    const interrupt = ({ code, message }: Interruption): void => {
      end(() => fail(subject, code, message, { ran: state === "running" ? "maybe" : "no", output: partial.output }));
      controller.abort(new DOMException(message, code === "timeout" ? "TimeoutError" : "AbortError"));
    };
    const timeoutMs = hub.forwarder.timeoutOf(call);
    const clock = new Countdown<Interruption>(timeoutMs, interrupt, {
      code: "timeout",
      message: timedOut(tool.name, timeoutMs),
    });
    call.waiter = { interrupt };
    call.clock = clock;
    if (call.interruption) return interrupt(call.interruption);
    result()
      .catch((thrown) => thrownResult(thrown, hub.limits))
      .then((reported) => end(() => outcomeOf(subject, reported)));
  });
}
