import { checkInput } from "../../protocol/check-input.js";
import type { ToolResult } from "../../protocol/frames.js";
import type { Outcome } from "../../protocol/outcome.js";
import { failedResult, returnedResult, thrownResult } from "../../protocol/result.js";
import type { Tool, ToolContext } from "../../protocol/tool.js";
import { toValue } from "../../protocol/values.js";
import { timedOut } from "../hook/attempt.js";
import type { Call, Interruption } from "../hook/call.js";
import type { Hub } from "../hook/hub.js";
import { fail, outcomeOf } from "../hook/outcomes.js";
import type { Stage } from "./stage.js";

/** Runs the tools that live on the server; all others go on to be forwarded. */
export function runOnServer(hub: Hub, closed: AbortSignal): Stage {
  return (call, next) => (call.tool.local ? run(hub, call, call.tool.local as Tool, closed) : next(call));
}

function run(hub: Hub, call: Call, tool: Tool, closed: AbortSignal): Outcome | Promise<Outcome> {
  if (call.interruption) return fail(call, call.interruption.code, call.interruption.message);
  const { limits } = hub;
  const controller = new AbortController();
  let state: "checking" | "running" | "ended" = "checking";
  const context: ToolContext = {
    conversationId: call.conversation.id,
    callId: call.id,
    turnId: call.options.turnId,
    signal: controller.signal,
    listenerSignal: closed,
    prepared: undefined,
    progress(update) {
      const { output, isError } = returnedResult(update, limits);
      if (state === "running" && !isError) hub.pending.progress(call, output ?? null);
    },
  };
  const execute = async (): Promise<ToolResult> => {
    const input = await checkInput(tool, toValue(call.args, limits));
    if (!input.ok) return failedResult("invalid_arguments", input.message);
    controller.signal.throwIfAborted();
    state = "running";
    call.acted = true;
    return returnedResult(await tool.run(input.args, context), limits);
  };

  return new Promise((resolve) => {
    const end = (outcome: () => Outcome): void => {
      if (state === "ended") return;
      resolve(outcome());
      state = "ended";
      call.waiter = undefined;
      clearTimeout(timer);
    };
    const interrupt = ({ code, message }: Interruption): void => {
      end(() => fail(call, code, message, { ran: state === "running" ? "maybe" : "no" }));
      controller.abort(new DOMException(message, code === "timeout" ? "TimeoutError" : "AbortError"));
    };
    const timeoutMs = hub.forwarder.timeoutOf(call);
    const timer = setTimeout(interrupt, timeoutMs, { code: "timeout", message: timedOut(tool.name, timeoutMs) });
    call.waiter = { interrupt };
    hub.watchers.show(call, "running");
    execute()
      .catch((thrown) => thrownResult(thrown, limits))
      .then((result) => end(() => outcomeOf(call, result)));
  });
}
