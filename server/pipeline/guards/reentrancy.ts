import { AsyncLocalStorage } from "node:async_hooks";
import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import type { Stage } from "../stage.js";

const MAX_DEPTH = 64;

/** Refuses a server tool that reaches itself, and a chain of 64 calls. It is always on, since neither can end well. */
export class Reentrancy {
  /** The server tool whose code is running, whichever conversation handle that code dispatches through. */
  readonly #inside = new AsyncLocalStorage<Call>();
  readonly #callers = new WeakMap<Call, Call>();
  #running = 0;

  readonly stage: Stage = (call, next) => {
    const caller = call.parent ?? (this.#running > 0 ? this.#inside.getStore() : undefined);
    if (!caller) return next(call);
    this.#callers.set(call, caller);
    const chain = [call];
    // Work that a tool has left running in the background is no longer inside that tool.
    for (let up: Call | undefined = caller; up?.running; up = this.#callers.get(up)) chain.unshift(up);
    const isSame = (other: Call): boolean =>
      other !== call && other.spec.name === call.spec.name && other.conversation.id === call.conversation.id;
    const circular = chain.some(isSame);
    if (!circular && chain.length < MAX_DEPTH) return next(call);
    const fault = circular ? `"${call.spec.name}" would call itself` : `Calls would be nested ${MAX_DEPTH} deep`;
    return fail(call, "reentrant_call", `${fault}: ${chain.map(({ spec }) => spec.name).join(" → ")}.`);
  };

  /** Starts a server tool's code, and follows it until the function that this returns is called. */
  follow(call: Call, start: () => void): () => void {
    this.#running++;
    this.#inside.run(call, start);
    return () => {
      // Before Node 24, following slows every promise in the process, so it stops when no server tool runs.
      if (--this.#running === 0) this.#inside.disable();
    };
  }
}
