import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { diskFileSystem } from "toolferry/os";
import { expect, test } from "vitest";
import { folderWith, snapshot, startWorkspace } from "./workspace.js";

async function start(files = {}, options = {}) {
  const workspace = await startWorkspace(files, options);
  const turn = (turnId?: string) => {
    const call = (name: string, args: object) => workspace.call(name, args, { turnId });
    return {
      write: (path: string, content: string) => workspace.read(path).then(() => call("write", { path, content })),
      edit: (path: string, old_string: string, new_string: string) =>
        workspace.read(path).then(() => call("edit", { path, old_string, new_string })),
      remove: (path: string) => call("delete", { path, recursive: true }),
    };
  };
  return { ...workspace, turn };
}

test("takes back edits, writes, new folders and deletes, turn by turn", async () => {
  const { turn, undo, root, at } = await start({ a: "\ufeffone\r\n", b: "two", "d/e/run": "\0\xff" });
  mkdirSync(at("d/empty"), 0o700);
  chmodSync(at("d/e/run"), 0o755);
  symlinkSync("../a", at("d/link"));
  const first = snapshot(root);
  await turn("t1").edit("a", "one", "1");
  const second = snapshot(root);
  const t2 = turn("t2");
  await t2.edit("a", "1", "uno");
  await t2.write("b", "2");
  await t2.write("x/y/z", "new");
  await t2.remove("d");
  const paths = ["a", "b", "d", "d/e", "d/e/run", "d/empty", "d/link", "x", "x/y", "x/y/z"];
  expect(await undo()).toEqual({ ok: true, conversationId: "c1", turnId: "t2", paths });
  expect(snapshot(root)).toEqual(second);
  expect(await undo()).toMatchObject({ ok: true, turnId: "t1" });
  expect(snapshot(root)).toEqual(first);
  expect(await undo()).toMatchObject({ ok: false, reason: "nothing_to_undo" });
});

test("any turn is undone exactly, modes included", async () => {
  const { turn, undo, root, at } = await start({ a: "a", "d/a": "b", "d/d/a": "c" });
  for (const path of ["a", "d", "d/a", "d/d"]) chmodSync(at(path), 0o710);
  symlinkSync("d", at("l"));
  const before = snapshot(root);
  const path = fc.constantFrom("a", "a/a", "d", "d/a", "d/d", "d/d/a", "l", "l/a", "n/n");
  const steps = fc.array(fc.tuple(path, fc.constantFrom(undefined, undefined, "a", "b", "c")), {
    minLength: 3,
    maxLength: 7,
  });
  let turns = 0;
  const property = fc.asyncProperty(steps, async (calls) => {
    const { write, remove } = turn(`t${++turns}`);
    await write("marker", "");
    for (const [name, content] of calls) await (content ? write(name, content) : remove(name));
    expect(await undo()).toMatchObject({ ok: true });
    expect(snapshot(root)).toEqual(before);
  });
  await fc.assert(property, { seed: 7, numRuns: 60, endOnFailure: true });
});

test("without a turnId each call is a turn, and conversations do not share turns", async () => {
  const { turn, undo, client, server, tools } = await start();
  await turn().write("a", "");
  await turn().write("d/b", "");
  await turn("t").write("c", "");
  await client.listen("c2", { tools, trust: "full" });
  const call = { id: "1", name: "write", args: { path: "other", content: "" } };
  await server.conversation("c2").dispatch(call, { turnId: "t" });
  expect((await undo({ conversationId: "c1" })).paths).toEqual(["c"]);
  expect((await Promise.all([undo(), undo(), undo()])).map(({ paths }) => paths)).toEqual([
    ["other"],
    ["d", "d/b"],
    ["a"],
  ]);
});

test.each([
  ["changed an edited file", "a", (at) => writeFileSync(at("a"), "mine")],
  ["deleted an edited file", "a", (at) => rmSync(at("a"))],
  ["changed a new file", "new/f", (at) => writeFileSync(at("new/f"), "mine")],
  ["added to a new folder", "new/mine", (at) => writeFileSync(at("new/mine"), "")],
  ["made a file where one was deleted", "d/gone", (at) => writeFileSync(at("d/gone"), "mine")],
  [
    "put a symlink in a folder's place",
    "d/gone",
    (at) => rmSync(at("d"), { recursive: true }) ?? symlinkSync(folderWith(), at("d")),
  ],
])("nothing is undone if the person has %s", async (_, path, act) => {
  const { turn, undo, root, at } = await start({ a: "one", "d/gone": "two" });
  const { write, remove } = turn("t");
  await Promise.all([write("a", "1"), write("new/f", ""), remove("d/gone")]);
  act(at);
  const before = snapshot(root);
  expect(await undo()).toEqual({
    ok: false,
    reason: "conflict",
    paths: [path],
    message: expect.stringContaining(path),
  });
  expect(snapshot(root)).toEqual(before);
});

test("the person's change in the middle of a turn is not lost either", async () => {
  const { turn, undo, at, text } = await start({ a: "one" });
  await turn("t").edit("a", "one", "1");
  writeFileSync(at("a"), "1 mine");
  await turn("t").edit("a", "1", "2");
  expect([await undo(), text("a")]).toMatchObject([{ reason: "conflict" }, "2 mine"]);
});

test("if a step fails, those before it are taken back, and the undo can be tried again", async () => {
  let full = false;
  const writeFile = (path, bytes, previous) =>
    full && path.endsWith("last")
      ? Promise.reject(new Error("No space."))
      : diskFileSystem.writeFile(path, bytes, previous);
  const { turn, undo, root } = await start({ a: "a", b: "b", last: "c" }, { fileSystem: { writeFile } });
  const original = snapshot(root);
  const { write, remove } = turn("t");
  await Promise.all([write("a", "1"), remove("b"), write("last", "3"), write("n/n", "4")]);
  const changed = snapshot(root);
  full = true;
  expect(await undo()).toMatchObject({
    reason: "failed",
    message: "last cannot be restored: No space. Nothing was undone.",
  });
  expect(snapshot(root)).toEqual(changed);
  full = false;
  expect([(await undo()).ok, snapshot(root)]).toEqual([true, original]);
});

test("a turn that is too large to keep still runs, and no part of it is undone", async () => {
  const { turn, undo, root } = await start({ big: "x".repeat(20_000) }, { maxUndoBytes: 10_000 });
  const { write, remove } = turn("t");
  await write("a", "");
  await remove("big");
  await write("b", "");
  expect(await undo()).toMatchObject({
    reason: "too_large",
    message: expect.stringContaining("maxUndoBytes is 10000"),
  });
  expect(readdirSync(root)).toEqual(["a", "b"]);
});

test("old turns make room for new ones", async () => {
  const { turn, undo, at } = await start({ a: "x".repeat(6000), b: "x".repeat(6000) }, { maxUndoBytes: 10_000 });
  await turn("t1").remove("a");
  await turn("t2").remove("b");
  expect(await undo()).toMatchObject({ ok: true, paths: ["b"] });
  expect(await undo()).toMatchObject({ reason: "too_large", message: expect.stringContaining("later turns") });
  expect(existsSync(at("a"))).toBe(false);
});
