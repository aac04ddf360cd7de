import fc from "fast-check";
import { expect, test } from "vitest";
import { ChurningMap } from "../../base/churning-map.js";

const KEYS = ["", "a", "b", "c", "__proto__"];
const step = fc.tuple(
  fc.oneof({ arbitrary: fc.constantFrom("set", "set", "delete"), weight: 300 }, fc.constant("clear")),
  fc.constantFrom(...KEYS),
);

test("it holds what a Map would, in the same order", () => {
  const agrees = fc.property(fc.array(step, { maxLength: 400, size: "max" }), (steps) => {
    const [ours, model] = [new ChurningMap(), new Map()];
    const view = (map) =>
      JSON.stringify([map.size, [...map.values()], KEYS.map((key) => [map.has(key), map.get(key)])]);
    for (const [index, [method, key]] of steps.entries()) {
      for (const map of [ours, model]) map[method](key, { index });
      expect(view(ours)).toBe(view(model));
    }
  });
  fc.assert(agrees, { seed: 1, numRuns: 50 });
});

test("a loop sees no entry that it has deleted, and all the others", () => {
  const map = new ChurningMap();
  for (const key of "abcd") map.set(key, { key });
  const seen = [];
  for (const { key } of map.values()) {
    seen.push(key);
    map.delete(key);
    map.delete("c");
  }
  expect([seen, map.size]).toEqual([["a", "b", "d"], 0]);
});
