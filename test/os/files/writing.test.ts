import * as fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { failure, startWithFile } from "./workspace.js";

const isRoot = process.geteuid?.() === 0;

test.each([0o600, 0o755, 0o666, 0o4750])("mode %i survives, and no temporary file is left", async (mode) => {
  const { edit, at, root, text } = await startWithFile("old");
  fs.chmodSync(at("f"), mode);
  await edit("f", "old", "new");
  expect([text("f"), fs.statSync(at("f")).mode & 0o7777, fs.readdirSync(root)]).toEqual(["new", mode, ["f"]]);
});

test("the file is replaced in one step: a reader that has it open still sees the old one whole", async () => {
  const { edit, at, text } = await startWithFile("old");
  const reader = fs.openSync(at("f"), "r");
  onTestFinished(() => fs.closeSync(reader));
  await edit("f", "old", "new");
  expect([fs.readFileSync(reader, "utf8"), text("f")]).toEqual(["old", "new"]);
});

test("an edit goes through a symlink, and leaves it a symlink", async () => {
  const { edit, at, text } = await startWithFile("old");
  fs.symlinkSync("f", at("link"));
  await edit("link", "old", "new");
  expect([text("f"), fs.readlinkSync(at("link"))]).toEqual(["new", "f"]);
});

test("a read-only file and one with hard links are refused before anyone is asked", async () => {
  const { edit, preview, at, text } = await startWithFile("old");
  fs.chmodSync(at("f"), 0o444);
  for (const attempt of [preview, edit]) {
    expect(await attempt("f", "old", "new")).toMatchObject(failure("permission", "is read-only"));
  }
  fs.chmodSync(at("f"), 0o644);
  fs.linkSync(at("f"), at("twin"));
  for (const attempt of [preview, edit]) {
    expect(await attempt("f", "old", "new")).toMatchObject(failure("unsupported", "2 hard links"));
  }
  expect(text("f")).toBe("old");
});

test.runIf(isRoot)("root keeps another user's ownership", async () => {
  const { edit, at, text } = await startWithFile("old");
  fs.chownSync(at("f"), 1234, 5678);
  await edit("f", "old", "new");
  expect(text("f")).toBe("new");
  expect(fs.statSync(at("f"))).toMatchObject({ uid: 1234, gid: 5678 });
});

test.runIf(isRoot).each([
  ["another user's file", 0, 0],
  ["a file of a group that they are not in", 1234, 5678],
])("an ordinary user is refused %s", async (_, uid, gid) => {
  const { preview, at, root } = await startWithFile("old");
  fs.chownSync(at("f"), uid, gid);
  fs.chmodSync(at("f"), 0o666);
  fs.chmodSync(root, 0o777);
  process.seteuid?.(1234);
  const outcome = await preview("f", "old", "new").finally(() => process.seteuid?.(0));
  expect(outcome).toMatchObject(failure("permission", "would change its owner"));
});

test("a file in a read-only folder is refused, since it cannot be replaced in one step", async () => {
  const { preview, root } = await startWithFile("old");
  fs.chmodSync(root, 0o555);
  const outcome = await preview("f", "old", "new").finally(() => fs.chmodSync(root, 0o700));
  expect(outcome).toMatchObject(failure("permission", "read-only folder"));
});
