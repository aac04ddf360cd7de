import { checkUnchanged, readPreparation } from "../../base/approval.js";
import { checkInput } from "../../base/input/index.js";
import { failedResult, returnedResult, thrownResult } from "../../base/result.js";
import { copyValue } from "../../base/values.js";
import type { ToolResult } from "../../protocol/frames.js";
import type { Limits } from "../../protocol/limits.js";
import type { Outcome } from "../../protocol/outcome.js";
import type { Tool, ToolContext } from "../../protocol/tool.js";
import { termsOf } from "../hook/authorization.js";
import type { Call } from "../hook/call.js";
import { Countdown } from "../hook/countdown.js";
import { fail, type OutcomeOwner, outcomeOf } from "../hook/outcomes.js";
import { PartialOutput } from "../hook/partial-output.js";
import { timedOut, UNRECORDED } from "../hook/request.js";
import type { Interruption } from "../hook/waits.js";
import type { Watchers } from "../hook/watchers.js";
import { placeOf } from "./batch/stages.js";
import type { Reentrancy } from "./guards/reentrancy.js";
import { traceparentOf } from "./open-telemetry.js";
import type { Recorder } from "./recorder.js";
import type { Stage } from "./stage.js";
import type { Timeouts } from "./timeouts.js";

type LocalTool = Tool<unknown, ToolContext>;
type Work = (tool: LocalTool, args: unknown, context: ToolContext, starting: () => void) => Promise<unknown>;

interface ServerToolParts {
  watchers: Watchers;
  recorder: Recorder;
  timeouts: Timeouts;
  limits: Limits;
  reentrancy: Reentrancy;
  /** Fires when the server closes. */
  closed: AbortSignal;
  /** Makes `context.conversation`: the handle through which a tool dispatches from within its call. */
  conversationWithin(call: Call): unknown;
}

/** Runs the tools that live on the server. */
export class ServerTools {
  constructor(private readonly parts: ServerToolParts) {}

  /** Ends the chain for a server tool. All other calls go on to be forwarded. */
  readonly stage: Stage = (call, next) => {
    if (!call.tool.local) return next(call);
    const recording = this.parts.recorder.beforeServerRun?.(call);
    if (!recording) return this.#run(call);
    return recording.then(
      () => this.#run(call),
      () => fail(call, UNRECORDED.code, UNRECORDED.message),
    );
  };

  prepare(call: Call, owner: OutcomeOwner): Promise<Outcome> {
    return this.#execute(call, owner, async (tool, args, context) => tool.prepare?.(args, context));
  }

  #run(call: Call): Promise<Outcome> {
    return this.#execute(call, call, async (tool, args, context, starting) => {
      const terms = termsOf(call.authorization);
      if (terms && tool.prepare) {
        context.prepared = readPreparation(await tool.prepare(args, context), tool.effect);
        checkUnchanged(terms, readPreparation(context.prepared, tool.effect));
      }
      starting();
      return tool.run(args, context);
    });
  }

  /** Runs the application's code for a call, under the call's timeout and cancellation. */
  #execute(call: Call, owner: OutcomeOwner, work: Work): Promise<Outcome> {
    const { watchers, limits, timeouts, closed, conversationWithin, reentrancy } = this.parts;
    const tool = call.tool.local as LocalTool;
    const controller = new AbortController();
    let state: "checking" | "running" | "ended" = "checking";
    const partial = new PartialOutput();
    const context: ToolContext & { conversation: unknown } = {
      conversation: conversationWithin(call),
      conversationId: call.conversation.id,
      callId: call.id,
      turnId: call.turnId,
      traceparent: traceparentOf(call),
      signal: controller.signal,
      listenerSignal: closed,
      prepared: undefined,
      progress(update, options) {
        const { output, isError } = returnedResult(update, limits);
        if (state !== "running" || isError) return;
        if (options?.partial) partial.add(output);
        watchers.progress(call, output ?? null);
      },
    };
    const starting = (): void => {
      controller.signal.throwIfAborted();
      state = "running";
      call.acted = true;
      watchers.show(call, "running");
    };
    const result = async (): Promise<ToolResult> => {
      const input = await checkInput(tool, copyValue(call.args));
      if (!input.ok) return failedResult("invalid_arguments", input.message);
      return returnedResult(await work(tool, input.args, context, starting), limits);
    };

    return new Promise((resolve) => {
      const nested = new Set<Call>();
      let unfollow: (() => void) | undefined;
      const end = (outcome: () => Outcome): void => {
        if (state === "ended") return;
        resolve(outcome());
        state = "ended";
        call.running = undefined;
        deadline.stop();
        // The tool may have been interrupted while `follow` was still starting it.
        queueMicrotask(() => unfollow?.());
        call.clock.stop();
        for (const made of nested) made.interrupt({ code: "cancelled", message: "The call that made it has ended." });
      };
      const interrupt = ({ code, message }: Interruption): void => {
        end(() => fail(owner, code, message, { ran: state === "running" ? "maybe" : "no", ...partial.result }));
        controller.abort(new DOMException(message, code === "timeout" ? "TimeoutError" : "AbortError"));
      };
      const timeoutMs = timeouts.of(call);
      const timeout = { code: "timeout", message: timedOut(tool.name, timeoutMs) } as const;
      const deadline = new Countdown<Interruption>(timeoutMs, interrupt, timeout);
      call.running = { interrupt, nested };
      call.onAwaitPerson((waiting) => state !== "ended" && pauseForPerson(call, deadline, waiting));
      if (call.interruption) return interrupt(call.interruption);
      unfollow = reentrancy.follow(call, () => {
        result()
          .catch((thrown) => thrownResult(thrown, limits))
          .then((reported) => end(() => outcomeOf(owner, reported)));
      });
    });
  }
}

/** While one of a server tool's own calls waits for a person, the tool's clocks stand still. */
function pauseForPerson(call: Call, deadline: Countdown<Interruption>, waiting: boolean): void {
  if (waiting) {
    deadline.pause();
    call.clock.stop();
  } else {
    placeOf(call)?.reclaimSlot();
    deadline.resume();
    call.clock.resume();
  }
}
