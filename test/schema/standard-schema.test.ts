import { beforeAll, expect, test, vi } from "vitest";
import * as z from "zod/mini";
import { checkInput } from "../../base/input/index.js";

// zod/mini has no messages, but "zod" installs its English ones for the whole process, which other test files share.
beforeAll(() => {
  const { localeError } = z.config();
  z.config({ localeError: undefined });
  return () => void z.config({ localeError });
});

const run = (input, args): any => checkInput({ input, inputSchema: {} }, args);
const standard = (validate) => ({ "~standard": { validate } });
const fail = () => {
  throw new Error("boom");
};

test("converts at once", () => {
  const input = z.object({ n: z._default(z.number(), 1), text: z.string().check(z.trim(), z.refine(Boolean)) });
  expect(run(input, { text: " a ", extra: 1 })).toEqual({ ok: true, args: { n: 1, text: "a" } });
});

test("an asynchronous refinement runs once", async () => {
  const isFree = vi.fn(async (name) => name === "free");
  const input = z.string().check(z.refine(isFree, "is taken"));
  expect(await run(input, "free")).toEqual({ ok: true, args: "free" });
  expect(await run(input, "root")).toEqual({ ok: false, message: "arguments: is taken" });
  expect(isFree).toHaveBeenCalledTimes(2);
});

test.each([
  ["a refinement that throws", z.string().check(z.refine(fail))],
  ["a refinement that rejects", z.string().check(z.refine(async () => fail()))],
  [
    "a transform that rejects",
    z.pipe(
      z.string(),
      z.transform(async () => fail()),
    ),
  ],
  ["a validator that throws", standard(fail)],
  ["a validator that rejects", standard(async () => fail())],
])("%s refuses, and leaves no unhandled rejection", async (_, input) => {
  expect(await run(input, "a")).toEqual({ ok: false, message: "arguments: the check failed: boom" });
});

test("another library's value and issues are used", () => {
  expect(
    run(
      standard(() => ({ value: 2 })),
      1,
    ),
  ).toEqual({ ok: true, args: 2 });
  const issues = [{ message: "too dull", path: [{ key: "a" }, 0] }];
  expect(
    run(
      standard(() => ({ issues })),
      {},
    ),
  ).toEqual({ ok: false, message: "a[0]: too dull" });
});

test.each([
  [z.string(), undefined, "expected string, got nothing"],
  [z.string(), 1, "expected string, got 1"],
  [z.enum(["x", "y"]), "z", 'expected one of "x", "y", got "z"'],
  [z.number().check(z.gt(1)), 1, "expected more than 1, got 1"],
  [z.string().check(z.maxLength(1)), "ab", 'expected a length of at most 1, got "ab"'],
  [z.number().check(z.multipleOf(2)), 1, "expected a multiple of 2, got 1"],
  [z.email(), "x", 'expected the format email, got "x"'],
  [z.string().check(z.regex(/^a/)), "x", 'expected a match for /^a/, got "x"'],
  [z.string().check(z.startsWith("a")), "x", 'expected text that starts with "a", got "x"'],
  [z.strictObject({}), { b: 1 }, 'unknown properties "b"'],
  [z.string().check(z.refine(() => false)), "x", '"x" is not allowed'],
  [
    z.union([z.string(), z.null()]),
    1,
    "fits none of the alternatives. Correct one: (1) a: expected string, got 1; or (2) a: expected null, got 1",
  ],
])("zod/mini's issue %# is put into words", (a, value, text) => {
  expect(run(z.object({ a }), { a: value })).toEqual({ ok: false, message: `a: ${text}` });
});

test("a wrong tag lists the right ones", () => {
  const input = z.discriminatedUnion("kind", [z.object({ kind: z.literal("a") }), z.object({ kind: z.literal("b") })]);
  expect(run(input, { kind: "c" }).message).toBe('kind: expected one of "a", "b", got "c"');
});

test("messages are capped", () => {
  const { message } = run(z.array(z.number()), Array(100).fill("x".repeat(10_000)));
  expect(message.split("\n")).toHaveLength(11);
  expect(message.length).toBeLessThan(1500);
});

test("a JSON Schema's problem has its path", () => {
  const inputSchema = { properties: { "a/b": { items: { type: "string" } } } };
  expect(checkInput({ inputSchema }, { "a/b": [1] })).toEqual({
    ok: false,
    message: '["a/b"][0]: expected a string, got 1',
  });
});
