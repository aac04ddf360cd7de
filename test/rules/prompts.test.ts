import { expect, test } from "vitest";
import { refactor } from "../../bench/refactoring.js";
import { noBubblewrap } from "../os/sandbox/start-sandbox.js";

const SLOW = { timeout: 180_000 };

test("a refactoring of 60 calls takes at most 8 prompts in ask, with grants accepted", SLOW, async () => {
  const { calls, asked } = await refactor({ trust: "ask", grants: true });
  expect(calls).toBe(60);
  expect(asked.length, asked.map(({ summary }) => summary).join("\n")).toBeLessThanOrEqual(8);
});

test.skipIf(noBubblewrap)("in auto with the sandbox, only its deletions are asked about", SLOW, async () => {
  const { asked } = await refactor({ trust: "auto", sandbox: true, grants: false });
  expect(asked.map(({ args }) => args)).toEqual([{ path: "src/legacy.js" }, { command: "rm test.log" }]);
});
