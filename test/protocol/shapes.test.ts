import fc from "fast-check";
import { clientFrames, serverFrames } from "toolferry/protocol";
import { expect, test } from "vitest";
import { clientShapes, serverShapes } from "../../protocol/frame-shapes.js";
import { MAX_ID_LENGTH, MAX_TIMER_MS } from "../../protocol/limits.js";
import { problemIn } from "../../protocol/shape.js";

const LONG = [MAX_ID_LENGTH, MAX_ID_LENGTH + 1].flatMap((length) => ["a".repeat(length), "😀".repeat(length)]);
const ODD = [undefined, null, "", ...LONG, -1, 0.5, MAX_TIMER_MS + 1, Number.NaN, Infinity, true, [], [1], {}];

/** Mostly values that fit a zod schema, with an odd one here and there at any depth. */
function near({ def }: any): fc.Arbitrary<unknown> {
  const fitting = {
    object: () => fc.record(Object.fromEntries(Object.entries(def.shape).map(([key, field]) => [key, near(field)]))),
    optional: () => fc.option(near(def.innerType), { nil: undefined }),
    array: () => fc.array(near(def.element), { maxLength: 2 }),
    union: () => fc.oneof(...def.options.map(near)),
    literal: () => fc.constantFrom(...def.values),
    enum: () => fc.constantFrom(...Object.values(def.entries)),
    custom: () => fc.constantFrom({}, new Uint8Array(1)),
    string: () => fc.constant("a"),
    number: () => fc.constant(1),
    boolean: () => fc.boolean(),
    unknown: () => fc.constant(1),
  }[def.type]();
  return fc.oneof({ arbitrary: fitting, weight: 12 }, { arbitrary: fc.constantFrom(...ODD), weight: 1 });
}

const schemas = { ...clientFrames, ...serverFrames };

test.each(Object.entries({ ...clientShapes, ...serverShapes }))(
  "%s has the same faults with zod and without",
  (type, shape) => {
    const verdicts = new Set<boolean>();
    for (const frame of fc.sample(near(schemas[type]), { seed: 1, numRuns: 300 })) {
      const [issue] = schemas[type].safeParse(frame).error?.issues ?? [];
      const problem = problemIn(shape, frame);
      verdicts.add(problem === undefined);
      if (!issue) expect(problem).toBeUndefined();
      // zod looks into the one branch of a union that nearly fits.
      else expect(`${issue.path.join(".") || "it"}.`.startsWith(`${problem?.split(" ")[0]}.`), problem).toBe(true);
      if (issue && !problem.includes("invalid_union")) expect(problem).toContain(issue.expected ?? issue.code);
    }
    expect(verdicts.size).toBe(2);
  },
);
