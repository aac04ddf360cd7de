import { expect, test } from "vitest";
import { runScript } from "../support/run-example.js";

test("a chat waits for the laptop and the phone, and an edit's result outlives the laptop's process", async () => {
  const { stdout, stderr } = await runScript("examples/devices/main.ts");

  expect(stderr).toBe("");
  expect(stdout.match(/^\[(phone\] ([-+]\w|Allowed)|(?!phone)).*/gm)).toEqual([
    "[schedule] Starting the nightly chat. No device is connected.",
    '[push] To user-42: "read" is waiting for an executor.',
    "[laptop] Started.",
    "[agent] read: ok",
    '[push] To user-42: "edit" is waiting for an approval.',
    "[phone] -retries = 1",
    "[phone] +retries = 3",
    "[phone] Allowed.",
    "[laptop] Editing config.ini.",
    "[laptop] Killed. The server still has 1 open call.",
    "[laptop] Started.",
    "[agent] edit: ok",
    "[disk] config.ini holds: retries = 3",
  ]);
});
