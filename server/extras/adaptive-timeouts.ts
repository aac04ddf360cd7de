import { checkDuration, checkOptions, countUpTo, numberFrom } from "../../base/options.js";
import type { Hooks, ToolSpec } from "../index.js";
import { ConversationTable } from "./conversation-table.js";

/** What {@link adaptiveTimeouts} takes. */
export interface AdaptiveTimeoutOptions {
  /** The timeout is this many times the 95th percentile: 3 by default. */
  multiplier?: number;
  /** How many successes a tool needs before its timeout adapts: 20 by default. */
  minSamples?: number;
  /** How many of the latest successes count: 100 by default. */
  window?: number;
  /** The shortest timeout that it sets: 5 s by default. */
  floorMs?: number;
  /** The longest timeout that it sets: 300 s by default. */
  ceilingMs?: number;
}

interface Timings {
  /** Running times of successes, oldest first. */
  samples: number[];
  /** Set after a timeout: the shortest timeout to use, and for how many more successful calls. */
  relaxed?: { ms: number; calls: number };
}

const OPTION_CHECKS = {
  multiplier: numberFrom(1, 1000),
  minSamples: countUpTo(1000),
  window: countUpTo(1000),
  floorMs: checkDuration,
  ceilingMs: checkDuration,
};

/**
 * Whether a tool's timeout adapts. Tools that wait for a person or poll vary too much, and a tool's own `timeoutMs` is
 * kept.
 */
const adapts = (tool: ToolSpec): boolean =>
  !tool.interactive && tool.name !== "ask_user" && !tool.poller && tool.timeoutMs === undefined;

/**
 * Times each tool out at a multiple of what it has lately taken in the same conversation.
 * @example
 * server.use(adaptiveTimeouts({ floorMs: 2000 }));
 */
export function adaptiveTimeouts(options: AdaptiveTimeoutOptions = {}): Hooks {
  checkOptions("adaptiveTimeouts", options, OPTION_CHECKS);
  const { multiplier = 3, minSamples = 20, window = 100, floorMs = 5000, ceilingMs = 300_000 } = options;
  if (minSamples > window)
    throw new RangeError(`adaptiveTimeouts: minSamples (${minSamples}) cannot be over window (${window}).`);
  if (floorMs > ceilingMs)
    throw new RangeError(`adaptiveTimeouts: floorMs (${floorMs}) cannot be over ceilingMs (${ceilingMs}).`);
  const table = new ConversationTable<Timings>(() => ({ samples: [] }));

  return {
    name: "adaptiveTimeouts",
    beforeCall({ conversationId, tool }) {
      const timings = adapts(tool) ? table.peek(conversationId, tool.name) : undefined;
      if (!timings || timings.samples.length < minSamples) return undefined;
      const sorted = timings.samples.toSorted((a, b) => a - b);
      const p95 = sorted[Math.ceil(sorted.length * 0.95) - 1] ?? 0;
      const wanted = Math.max(p95 * multiplier, timings.relaxed?.ms ?? 0, floorMs);
      return { timeoutMs: Math.min(Math.round(wanted), ceilingMs) };
    },
    afterCall({ conversationId, tool, runningMs }, { error }) {
      // Only successes and timeouts count. Other failures tend to be quick, and would make a tool look faster than it
      // is.
      if (!adapts(tool) || (error && (error.code !== "timeout" || error.ran === "no"))) return;
      const timings = table.open(conversationId, tool.name);
      if (error) {
        // The longer timeout lasts a whole window, by which time the percentile has caught up with a tool that has
        // become slower.
        timings.relaxed = { ms: Math.max(2 * runningMs, timings.relaxed?.ms ?? 0), calls: window };
        return;
      }
      if (timings.samples.push(runningMs) > window) timings.samples.shift();
      if (timings.relaxed && --timings.relaxed.calls === 0) timings.relaxed = undefined;
    },
    forget: table.forget,
    close: table.clear,
  };
}
