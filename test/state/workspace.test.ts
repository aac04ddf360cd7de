import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createWorkspace, osTools } from "toolferry/os";
import { describe, expect, test } from "vitest";
import { failure, folderWith, snapshot, startWorkspace } from "../os/files/workspace.js";
import { openState, reopen } from "./states.js";

test("what was read is still known, and a file that changed meanwhile is a conflict", async () => {
  const state = openState();
  const first = await startWorkspace({ a: "one", b: "two", c: "three" }, { state });
  await first.read("a");
  await first.read("b");
  writeFileSync(first.at("b"), "two, changed");
  const next = await startWorkspace({}, { root: first.root, state: reopen(state) });
  expect(await next.edit("a", "one", "1")).toMatchObject({ ok: true });
  expect(await next.edit("b", "two", "2")).toMatchObject(failure("conflict", "has changed since"));
  expect(await next.edit("c", "three", "3")).toMatchObject(failure("not_read", "has not been read"));

  await next.client.listen("c2", { tools: next.tools, trust: "full" });
  const edit = { id: "1", name: "edit", args: { path: "a", old_string: "1", new_string: "x" } };
  expect(await next.server.conversation("c2").dispatch(edit)).toMatchObject(failure("not_read", "has not been read"));
});

test("a file that the conversation created is still its own", async () => {
  const state = openState();
  const first = await startWorkspace({}, { state });
  await first.write("made", "x");
  const next = await startWorkspace({}, { root: first.root, state: reopen(state) });
  expect((await next.asked("delete", { path: "made" })).request.effect).toBe("write");
});

test("turns are undone in order after restarts, also one that spans a restart, and only once", async () => {
  const root = folderWith({ a: "one", "dir/bytes": new Uint8Array([0, 255, 1]) });
  symlinkSync("bytes", join(root, "dir/link"));
  chmodSync(join(root, "dir/bytes"), 0o750);
  const start = snapshot(root);
  let state = openState();
  const first = await startWorkspace({}, { root, state });
  await first.call("delete", { path: "dir", recursive: true }, { turnId: "t1" });
  const afterFirstTurn = snapshot(root);
  await first.call("write", { path: "new/b", content: "b" }, { turnId: "t2" });
  await first.read("a");

  state = reopen(state);
  const second = await startWorkspace({}, { root, state });
  await second.call("write", { path: "a", content: "1" }, { turnId: "t2" });

  state = reopen(state);
  expect(await createWorkspace({ root, state }).undo()).toMatchObject({ turnId: "t2", paths: ["a", "new", "new/b"] });
  expect(snapshot(root)).toEqual(afterFirstTurn);
  state = reopen(state);
  expect(await createWorkspace({ root, state }).undo()).toMatchObject({ ok: true, turnId: "t1" });
  expect(snapshot(root)).toEqual(start);
  expect(await createWorkspace({ root, state: reopen(state) }).undo()).toMatchObject({ reason: "nothing_to_undo" });
});

test("workspaces of one root share a history, and another root has its own", async () => {
  const state = openState();
  const { root, write } = await startWorkspace({}, { state });
  await write("a", "x");
  expect(await createWorkspace({ root: folderWith(), state }).undo()).toMatchObject({ reason: "nothing_to_undo" });
  expect(await createWorkspace({ root, state }).undo()).toMatchObject({ ok: true, paths: ["a"] });
});

test("a turn that lost its room stays lost, and is not undone in part", async () => {
  const state = openState();
  const { root, call } = await startWorkspace({}, { state, maxUndoBytes: 3000 });
  await call("write", { path: "a", content: "x".repeat(2000) }, { turnId: "t1" });
  await call("write", { path: "b", content: "x".repeat(2000) }, { turnId: "t2" });
  const { undo } = createWorkspace({ root, state: reopen(state) });
  expect(await undo()).toMatchObject({ ok: true, turnId: "t2" });
  expect(await undo()).toMatchObject({ ok: false, reason: "too_large" });
});

describe.each([".state", "app/[id] {a,b}! "])("a state folder named %j inside the root", (name) => {
  async function start() {
    const root = folderWith({ "notes.txt": "a secret of the project", ".gitignore": "*.tracked" });
    const { folder } = openState(join(root, "data", name));
    writeFileSync(join(folder, "x.tracked"), "a secret of the state");
    writeFileSync(join(folder, "x.txt"), "a secret of the state");
    execFileSync("git", ["init", "-q"], { cwd: root });
    execFileSync("git", ["add", "-f", "."], { cwd: root });
    symlinkSync(folder, join(root, "link"));
    // These tools are not given the state.
    return { ...(await startWorkspace({}, { root })), folder };
  }

  test("cannot be read, listed, changed or deleted, by any path", async () => {
    const { call, folder, asked } = await start();
    const before = snapshot(folder);
    const denied = { error: { code: "denied", message: expect.stringContaining("keeps its own state") } };
    for (const path of [folder, "link"]) {
      expect(await call("read", { path: `${path}/x.txt` })).toMatchObject(denied);
      expect(await call("write", { path: `${path}/new`, content: "" })).toMatchObject(denied);
      expect(await call("edit", { path: `${path}/x.txt`, old_string: "a", new_string: "b" })).toMatchObject(denied);
      expect(await call("delete", { path: `${path}/x.txt` })).toMatchObject(denied);
      expect(await call("list", { path: `${path}/.` })).toMatchObject(denied);
      expect(await call("grep", { pattern: "secret", path: `${path}/.` })).toMatchObject(denied);
    }
    expect(await call("delete", { path: "data", recursive: true })).toMatchObject(denied);
    expect((await asked("bash", { command: "cat link/x.txt" }, () => false, "auto")).request).toBeDefined();
    expect(snapshot(folder)).toEqual(before);
  });

  test.each([false, true])("is left out of searches (include_ignored: %s)", async (include_ignored) => {
    const { call } = await start();
    const found = await call("grep", { pattern: "secret", include_ignored });
    expect(found.text).toBe("notes.txt:1:a secret of the project");
    expect((await call("glob", { pattern: "**/*.t*", include_ignored })).text).toBe("notes.txt");
    expect((await call("grep", { pattern: "secret", glob: "link/*", include_ignored })).text).not.toContain(
      "of the state",
    );
  });
});

test("a root in the state folder, and a path in place of a state, are refused", () => {
  const state = openState();
  mkdirSync(join(state.folder, "root"));
  expect(() => osTools({ root: join(state.folder, "root"), state })).toThrow("a root cannot be in the state folder");
  expect(() => osTools({ root: folderWith(), state: state.folder as never })).toThrow(
    "must be what diskState(folder) returns",
  );
});
