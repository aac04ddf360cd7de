import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { diskFileSystem } from "toolferry/os";
import { expect, test } from "vitest";
import { failure, folderWith, snapshot, startWorkspace } from "./workspace.js";

test("deletes a file or an empty folder, and a full one only when told to", async () => {
  const { call, root, at } = await startWorkspace({ f: "", "d/a": "", "d/e/b": "" });
  mkdirSync(at("empty"));
  expect(await call("delete", { path: "d" })).toMatchObject(failure("not_empty", "Set recursive"));
  expect(await call("delete", { path: "emty" })).toMatchObject(failure("not_found", "Did you mean empty"));
  expect((await call("delete", { path: "f" })).output).toBe("Deleted f.");
  expect((await call("delete", { path: "empty" })).output).toBe("Deleted the empty folder empty.");
  expect((await call("delete", { path: "d/", recursive: true })).output).toBe(
    "Deleted the folder d, with 2 files and 1 folder.",
  );
  expect(readdirSync(root)).toEqual([]);
});

test("a symlink is removed, and never what it points to", async () => {
  const outside = folderWith({ key: "secret" });
  const { call, root, at } = await startWorkspace({ "d/f": "", kept: "" });
  const links = {
    out: outside,
    slash: outside,
    in: "kept",
    top: ".",
    dangling: "none",
    loop: "loop",
    "d/inner": outside,
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, at(name));
  for (const path of ["out", "slash/", "in", "top", "dangling", "loop", "d"]) {
    expect((await call("delete", { path, recursive: true })).ok, path).toBe(true);
  }
  expect([readdirSync(root), readdirSync(outside)]).toEqual([["kept"], ["key"]]);
});

test("no root can be deleted, under any name or with the folder around it", async () => {
  const outer = folderWith({ "app/d/lib/f": "", "app/e/f": "" });
  const root = join(outer, "app");
  symlinkSync(".", join(root, "here"));
  const { call } = await startWorkspace({}, { root, extraRoots: [join(root, "d/lib")] });
  const before = snapshot(outer);
  for (const path of [".", root, "e/..", "../app/", "here/.", "d/lib", "here/d/lib", "d"]) {
    const { error } = await call("delete", { path, recursive: true });
    expect(error, path).toMatchObject({ code: "denied", message: expect.stringContaining("is a root") });
  }
  expect(snapshot(outer)).toEqual(before);
});

test("it is destructive unless all of it is as this conversation created it", async () => {
  const { read, write, edit, asked, at, client, server, tools } = await startWorkspace({ old: "a", "theirs/a": "" });
  await read("old");
  for (const path of ["old", "new", "edited", "touched", "own/sub/a", "mixed/a", "theirs/a2"]) await write(path, "b");
  await edit("edited", "b", "c");
  writeFileSync(at("touched"), "the person's work");
  await read("touched");
  await edit("touched", "work", "text");
  writeFileSync(at("mixed/b"), "");
  await client.listen("c2", { tools, trust: "full" });
  await server.conversation("c2").dispatch({ id: "1", name: "write", args: { path: "other", content: "" } });

  const remove = (path: string) => asked("delete", { path, recursive: true }, () => false, "auto");
  for (const path of ["old", "touched", "mixed", "theirs", "other"]) {
    expect([(await remove(path)).request?.effect, existsSync(at(path))], path).toEqual(["destructive", true]);
  }
  for (const path of ["new", "edited", "own", "mixed/a", "theirs/a2"]) {
    expect([(await remove(path)).request, existsSync(at(path))], path).toEqual([undefined, false]);
  }
  writeFileSync(at("new"), "b");
  expect((await remove("new")).request.effect).toBe("destructive");
});

test("a delete that was let through as harmless does not take what was added since", async () => {
  let meanwhile = () => {};
  const readFile = (path: string) => diskFileSystem.readFile(path).finally(() => meanwhile());
  const { write, asked, at } = await startWorkspace({}, { fileSystem: { readFile } });
  await write("d/a", "");
  meanwhile = () => writeFileSync(at("d/b"), "mine");
  const outcome = await asked("delete", { path: "d", recursive: true }, () => false, "auto");
  expect([outcome.error.category, readdirSync(at("d"))]).toEqual(["conflict", ["a", "b"]]);
});

test("the person is shown all that would go, and is cautioned about dotfiles inside", async () => {
  const { asked } = await startWorkspace({ "d/.env": "KEY=1\n", "d/big": "x\n".repeat(50_000), "d/bin": "\0" });
  expect((await asked("delete", { path: "d", recursive: true })).request).toMatchObject({
    summary: "Delete the folder d, with 3 files",
    preview:
      "Deleted folder d\n--- d/.env\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-KEY=1\nDeleted file d/big\nDeleted file d/bin\n",
    reason: expect.stringContaining(".env"),
  });
});

test("a folder that cannot go whole is refused before anyone is asked", async () => {
  const { asked, at } = await startWorkspace({ "d/a": "", "d/locked/b": "", "d/z": "" });
  chmodSync(at("d/locked"), 0o555);
  const outcome = await asked("delete", { path: "d", recursive: true });
  chmodSync(at("d/locked"), 0o755);
  expect(outcome).toMatchObject({ ...failure("permission", "d/locked is a read-only folder"), request: undefined });
  expect(readdirSync(at("d"))).toEqual(["a", "locked", "z"]);
});
