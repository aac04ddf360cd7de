import { createToolServer } from "toolferry/server";
import { expect, test } from "vitest";

test.each<[any, string]>([
  [{ guards: "recomended" }, 'guards must be "recommended" or an object'],
  [{ guards: true }, "guards takes an object"],
  [{ guards: { loop: true } }, 'Did you mean "loops"?'],
  [{ guards: { retry: 3 } }, "guards.retry takes an object"],
  [{ guards: { retry: { retries: -1 } } }, "guards.retry.retries must be a number of at least 0"],
  [{ guards: { retry: { minDelayMs: 5000 } } }, "guards.retry.minDelayMs is 5000, which is over maxDelayMs (3000)"],
  [{ guards: { breaker: { minOpenMs: 9, maxOpenMs: 8 } } }, "guards.breaker.minOpenMs is 9"],
  [{ guards: { breaker: { failures: 0 } } }, "guards.breaker.failures must be a number of at least 1"],
  [{ guards: { loops: { repeats: 2.5 } } }, "guards.loops.repeats must be a whole number"],
  [{ guards: { loops: { reuseReads: 1 } } }, "guards.loops.reuseReads must be true or false"],
  [{ guards: { budget: true } }, "guards.budget has no defaults"],
  [{ guards: { budget: { perMinute: 1 } } }, 'guards.budget has no option "perMinute"'],
  [{ guards: { timeouts: 5000 } }, "guards.timeouts has no defaults"],
  [{ guards: { timeouts: { read: "5s" } } }, "guards.timeouts.read must be a number"],
  [{ maxResultChars: 499 }, "maxResultChars must be a number"],
  [{ compress: "gzip" }, "compress must be a function"],
  [{ spool: { ttl: 1 } }, 'spool has no option "ttl"'],
  [{ telemetry: { history: -1 } }, "telemetry.history must be a number"],
  [{ telemetry: { includeContent: "true" } }, "telemetry.includeContent must be true or false"],
])("%j is refused", (options, message) => {
  expect(() => createToolServer(options)).toThrow(message);
});
