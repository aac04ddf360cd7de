import { boundedCache } from "../../../base/bounded-cache.js";
import type { ErrorCode, Outcome } from "../../../protocol/outcome.js";
import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import type { Router } from "../../hook/router.js";
import type { Stage } from "../stage.js";
import type { BreakerOptions } from "./options.js";

/** A circuit with no failures has no entry. */
type Circuit =
  { state: "closed"; failures: number } | { state: "open"; until: number; openMs: number; probing: boolean };

const FAILURES = new Set<ErrorCode>(["timeout", "tool_error", "invalid_result", "unavailable"]);

/** A tool that fails with one of these categories is working: the fault is in the call. */
const CALLERS_FAULT = new Set<string | undefined>([
  "not_found",
  "invalid_input",
  "conflict",
  "permission",
  "unsupported",
  "too_large",
  "binary",
  "ambiguous",
  "no_match",
  "not_read",
  "not_a_file",
  "not_a_folder",
  "not_empty",
]);

const probes = new WeakSet<Call>();

/** Whether the call was let through an open circuit, to see if the tool has recovered. */
export const isProbe = (call: Call): boolean => probes.has(call);

function healthOf({ error }: Outcome): "good" | "bad" | "unknown" {
  if (!error) return "good";
  return FAILURES.has(error.code) && !CALLERS_FAULT.has(error.category) ? "bad" : "unknown";
}

/** Circuits belong to one conversation, so that no tenant can open another's. */
function circuitKeys(router: Router, call: Call): string[] {
  const { conversation, spec } = call;
  const listener = call.tool.local ? undefined : router.executor(conversation, spec.name, call.options.listener);
  const executor = [conversation.id, listener?.peer.subject, listener?.name ?? listener?.id];
  const keys = [JSON.stringify([...executor, "tool", spec.name])];
  return spec.source === undefined ? keys : [...keys, JSON.stringify([...executor, "source", spec.source])];
}

/** Refuses calls to a tool, or to a whole source of tools, that keeps failing, and lets one through now and then. */
export function breaker(router: Router, options: Required<BreakerOptions>): Stage {
  const circuits = boundedCache<string, Circuit>({ maxEntries: 200_000, maxAgeMs: options.maxOpenMs + 3_600_000 });
  const open = (key: string, ms: number): void => {
    const openMs = Math.min(ms, options.maxOpenMs);
    circuits.set(key, { state: "open", until: performance.now() + openMs, openMs, probing: false });
  };
  const note = (key: string, probed: Circuit | undefined, health: ReturnType<typeof healthOf>): void => {
    const circuit = circuits.get(key) ?? { state: "closed", failures: 0 };
    // A call from before the circuit opened says nothing new.
    if (circuit.state === "open" && circuit !== probed) return;
    if (health === "good") circuits.delete(key);
    else if (circuit.state === "open") {
      if (health === "bad") open(key, circuit.openMs * 2);
      else circuit.probing = false;
    } else if (health === "bad") {
      if (circuit.failures + 1 >= options.failures) open(key, options.minOpenMs);
      else circuits.set(key, { state: "closed", failures: circuit.failures + 1 });
    }
  };

  return async (call, next) => {
    if (call.spec.interactive) return next(call);
    const keys = circuitKeys(router, call);
    const found = keys.map((key) => circuits.get(key));
    const opened = found.filter((circuit) => circuit?.state === "open");
    const waits = found.map((circuit) => {
      if (circuit?.state !== "open") return 0;
      return circuit.probing ? options.minOpenMs : Math.ceil(circuit.until - performance.now());
    });
    const retryAfterMs = Math.max(0, ...waits);
    if (retryAfterMs > 0) {
      const what = waits[1] === retryAfterMs ? `The tools of "${call.spec.source}" have` : `"${call.spec.name}" has`;
      const message = `${what} failed repeatedly, so this call was not run. Try again in ${Math.ceil(retryAfterMs / 1000)} s, or do without.`;
      return fail(call, "circuit_open", message, { retryAfterMs });
    }
    for (const circuit of opened) circuit.probing = true;
    if (opened.length > 0) probes.add(call);
    let health: ReturnType<typeof healthOf> = "unknown";
    try {
      const outcome = await next(call);
      health = healthOf(outcome);
      return outcome;
    } finally {
      for (const [index, key] of keys.entries()) note(key, found[index], health);
    }
  };
}
