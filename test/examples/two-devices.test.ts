import { expect, test } from "vitest";
import { runScript } from "../support/run-example.js";

test("an edit runs on the laptop only once the phone has seen its diff and allowed it", async () => {
  const { stdout } = await runScript("examples/two-devices/main.ts");

  expect(stdout.match(/^\[(phone\] \+\w|audit\] edit|agent|laptop).*/gm)).toEqual([
    "[audit] edit: ask by trust",
    "[phone] +retries = 100",
    "[audit] edit: deny by person (user-42)",
    "[agent] Error (denied): A person refused this call. They said: Three is enough.",
    "[laptop] config.ini holds: retries = 1",
    "[audit] edit: ask by trust",
    "[phone] +retries = 3",
    "[audit] edit: allow by person (user-42)",
    expect.stringMatching(/^\[agent\] Edited .*config\.ini/),
    "[laptop] config.ini holds: retries = 3",
  ]);
});
