import { createContext, Script } from "node:vm";

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/**
 * Runs synchronous code under a time limit, which only `vm` can enforce.
 * @throws An error with the code `ERR_SCRIPT_EXECUTION_TIMEOUT` at the limit, or whatever `work` throws.
 */
export function withTimeLimit<Result>(timeoutMs: number, work: () => Result): Result {
  runner ??= { script: new Script("work()"), context: createContext({}) };
  runner.context.work = work;
  try {
    return runner.script.runInContext(runner.context, { timeout: timeoutMs });
  } finally {
    runner.context.work = undefined;
  }
}
