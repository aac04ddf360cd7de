import type { Effect } from "./tool.js";

/** From harmless to hard to undo. */
export const EFFECTS = ["read", "write", "destructive"] as const;

export const TRUST_MODES = ["plan", "ask", "auto", "full"] as const;

/**
 * How much may happen without a person: `plan` only reads, `ask` asks before a change, `auto` asks only before a
 * destructive change, and `full` never asks.
 */
export type TrustMode = (typeof TRUST_MODES)[number];

export type Verdict = "run" | "ask" | "refuse";

/** What each trust mode does with each effect. Server and client share this table. */
const TABLE: Record<Effect, Record<TrustMode, Verdict>> = {
  read: { plan: "run", ask: "run", auto: "run", full: "run" },
  write: { plan: "refuse", ask: "ask", auto: "run", full: "run" },
  destructive: { plan: "refuse", ask: "ask", auto: "ask", full: "run" },
};

/** A caution turns "run" into "ask", except in `full` mode. It never loosens a verdict. */
export function verdictFor(mode: TrustMode, effect: Effect, caution?: string): Verdict {
  const verdict = TABLE[effect][mode];
  return verdict === "run" && caution && mode !== "full" ? "ask" : verdict;
}

export function worstEffect(a: Effect, b: Effect): Effect {
  return EFFECTS.indexOf(a) >= EFFECTS.indexOf(b) ? a : b;
}

export const planRefusal = (name: string, effect: Effect): string =>
  `Only reading is allowed in plan mode, and this call of "${name}" is ${effect === "write" ? "a write" : effect}. Describe the change instead of making it.`;
