import { expect, test } from "vitest";
import { checkAtMost, checkDuration, checkFlag, countFrom, oneOf, readGroup } from "../../base/options.js";

const defaults = { retries: 2, delayMs: 200, jitter: true, mode: "fast" };
const checks = { retries: countFrom(0), delayMs: checkDuration, jitter: checkFlag, mode: oneOf(["fast", "slow"]) };
const read = (given: any) => readGroup("retry", given, defaults, checks);

test("a group of options is off, on, or on with some defaults replaced", () => {
  expect([read(undefined), read(false), read(true)]).toEqual([undefined, undefined, defaults]);
  expect(read({ retries: 0, delayMs: undefined, jitter: false })).toEqual({ ...defaults, retries: 0, jitter: false });
});

test.each([
  [3, "retry takes an object of options."],
  [{ retrys: 1 }, 'retry has no option "retrys". Did you mean "retries"?'],
  [{ retries: -1 }, "retry.retries must be a number of at least 0, not -1."],
  [{ retries: 1.5 }, "retry.retries must be a whole number, not 1.5."],
  [{ delayMs: "5s" }, 'retry.delayMs must be a number from 1 to 2147483647, not "5s".'],
  [{ jitter: null }, "retry.jitter must be true or false."],
  [{ mode: "Fast" }, 'retry.mode must be fast or slow, not "Fast".'],
])("%j is refused by name", (given, message) => {
  expect(() => read(given)).toThrow(message);
});

test("a lower bound may reach its ceiling, but not pass it", () => {
  expect(() => checkAtMost("minMs", 8, "maxMs", 8)).not.toThrow();
  expect(() => checkAtMost("minMs", 9, "maxMs", 8)).toThrow("minMs is 9, which is over maxMs (8).");
});
