import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import type { Stage } from "../stage.js";

const MAX_DEPTH = 64;

/** Refuses a server tool that reaches itself, and a chain of 64. It is always on, since neither can end well. */
export const reentrancy: Stage = (call, next) => {
  if (!call.parent) return next(call);
  const chain: string[] = [];
  for (let caller: Call | undefined = call; caller; caller = caller.parent) chain.unshift(caller.spec.name);
  const circular = chain.indexOf(call.spec.name) < chain.length - 1;
  if (!circular && chain.length < MAX_DEPTH) return next(call);
  const fault = circular ? `"${call.spec.name}" would call itself` : `Calls would be nested ${MAX_DEPTH} deep`;
  return fail(call, "reentrant_call", `${fault}: ${chain.join(" → ")}.`);
};
