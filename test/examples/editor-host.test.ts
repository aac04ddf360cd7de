import { expect, test } from "vitest";
import { runScript } from "../support/run-example.js";

test("an editor's unsaved buffer is diagnosed, edited and undone, and the disk is left alone", async () => {
  const { stdout } = await runScript("examples/editor-host/main.ts");

  expect(stdout.trimEnd().split("\n")).toEqual([
    expect.stringContaining("diagnostics: settings.json: SyntaxError"),
    'read: 1\t{ "port": 8080, }',
    "The person allows: Edit settings.json: 1 replacement at line 1",
    "edit: Edited settings.json: 1 replacement at line 1.",
    "diagnostics: No problems.",
    'After the turn: the buffer has { "port": 8080 } and the disk has { "port": 80 }',
    'After undo: the buffer has { "port": 8080, } and the disk has { "port": 80 }',
  ]);
});
