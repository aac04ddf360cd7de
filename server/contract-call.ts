import { nanoid } from "nanoid";
import { checkInput } from "../base/input/index.js";
import { checkKeys } from "../base/options.js";
import type { ToolContract } from "../base/tool-contract.js";
import type { Failure, Outcome, Success } from "../protocol/outcome.js";
import type { DispatchOptions, ToolCall } from "./hook/call.js";
import { fail } from "./hook/outcomes.js";
import { DISPATCH_OPTION_KEYS, type Runner } from "./hook/pending.js";

/** How to call a contract's tool. */
export interface CallOptions extends DispatchOptions {
  /** The call's id, which is random by default. A call with a `turnId` needs one, to be recognized when it is repeated. */
  id?: string;
}

/** An outcome whose `output`, on success, has passed its contract's schema. */
export type CheckedOutcome<Output> = (Omit<Success, "output"> & { output: Output }) | Failure;

type Dispatch = (runner: Runner, call: ToolCall, options: DispatchOptions) => Promise<Outcome>;

/** Dispatches a contract's tool, and checks its result before watchers or events are told of it. */
export async function callContract(
  pipeline: Runner,
  dispatch: Dispatch,
  contract: ToolContract,
  args: unknown,
  given: CallOptions,
): Promise<Outcome> {
  if (!contract?.output?.["~standard"]) throw new TypeError("call takes what toolContract() returned.");
  checkKeys("call", given, ["id", ...DISPATCH_OPTION_KEYS]);
  const { id = `call_${nanoid()}`, ...options } = given;
  if (options.turnId !== undefined && given.id === undefined) {
    throw new TypeError("call: a call with a turnId needs an id too, or repeating the turn would run it again.");
  }
  let checked: Outcome | undefined;
  const runner: Runner = {
    run: async (call) => (checked = await checkResult(contract, await pipeline.run(call))),
    recall: pipeline.recall,
  };
  const outcome = await dispatch(runner, { id, name: contract.name, args }, options);
  // An outcome that was joined or collected has not been through the runner.
  return outcome === checked ? outcome : checkResult(contract, outcome);
}

async function checkResult({ output: schema }: ToolContract, outcome: Outcome): Promise<Outcome> {
  if (!outcome.ok) return outcome;
  const result = await checkInput({ input: schema, inputSchema: {} }, outcome.output);
  if (result.ok) return { ...outcome, output: result.args };
  const problems = result.message.replace(/^arguments:/gm, "result:");
  const message = `The tool ran, but its result does not fit its contract.\n${problems}`;
  const owner = { id: outcome.callId, name: outcome.name, ran: "yes" as const };
  return { ...fail(owner, "invalid_result", message), durationMs: outcome.durationMs };
}
