import { expect, test } from "vitest";
import { runScript } from "../support/run-example.js";

test("the demo fixes a failing test through a client in another process, with an approval", async () => {
  const { stdout } = await runScript("examples/demo/server.ts");

  const forwarded = [...stdout.matchAll(/^→ ToolCallForward \S+ (\S+)/gm)].map((match) => match[1]);
  expect(forwarded).toEqual(["bash", "read", "ask_user", "edit", "bash"]);
  expect(stdout.match(/^← ReplyToTool \S+ ok/gm)).toHaveLength(5);
  expect(stdout).toMatch(/is a script.*FAIL sum.*\+export const sum = \(a, b\) => a \+ b;.*allows it once.*PASS sum/s);
});
