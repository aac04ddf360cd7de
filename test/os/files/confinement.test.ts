import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { failure, folderWith, startWorkspace } from "./workspace.js";

test("no path leads out of the root, and the refusal does not tell what exists there", async () => {
  const outer = folderWith({ "app/in": "a", "app-secrets/key": "a", "other/deep/key": "a", "other/key": "a" });
  const { read, edit, write, call, at } = await startWorkspace({}, { root: join(outer, "app") });
  symlinkSync("../other/key", at("file-link"));
  symlinkSync("../other/deep", at("folder-link"));
  symlinkSync("../other/none", at("dangling"));
  const paths = [
    ...[
      "..",
      "../app-secrets/key",
      join(outer, "other/key"),
      "../other/none",
      "../other/key/x",
      "none/../../other/key",
    ],
    ...["file-link", "folder-link/key", "folder-link/none", "folder-link/../key", "dangling", "none/../file-link"],
  ];
  for (const path of paths) {
    const error = { code: "denied", ran: "no", message: expect.stringContaining("outside the workspace") };
    expect((await read(path)).error, path).toMatchObject(error);
    expect((await edit(path, "a", "b")).error, path).toMatchObject(error);
    expect((await write(path, "b")).error, path).toMatchObject(error);
    expect((await call("list", { path })).error, path).toMatchObject(error);
    for (const name of ["glob", "grep"])
      expect((await call(name, { path, pattern: "a" })).error, path).toMatchObject(error);
    // A link that lies inside is itself deleted.
    if (!/(file-link|dangling)$/.test(path))
      expect((await call("delete", { path, recursive: true })).error, path).toMatchObject(error);
  }
  expect(readFileSync(join(outer, "other/key"), "utf8")).toBe("a");
});

test("extra roots, a root that is a symlink and odd names inside are all reachable", async () => {
  const outer = folderWith({ "app/..x": "1", "app/a b/é\n": "2", "lib/c": "3" });
  symlinkSync("app", join(outer, "link"));
  const { read } = await startWorkspace({}, { root: join(outer, "link"), extraRoots: [join(outer, "lib")] });
  const paths = ["..x", join(outer, "link/..x"), join(outer, "app/..x"), "./a b//é\n", "../lib/c"];
  const shown = await Promise.all(paths.map(async (path) => (await read(path)).output[2]));
  expect(shown).toEqual(["1", "1", "1", "2", "3"]);
});

test("dangling links, loops and impossible names are refused with the cause", async () => {
  const { read, at } = await startWorkspace();
  symlinkSync("gone", at("dangling"));
  symlinkSync("loop", at("loop"));
  expect(await read("dangling")).toMatchObject(failure("not_found", "dangling leads to gone, which does not exist"));
  expect(await read("loop")).toMatchObject(failure("not_found", "loop of symbolic links"));
  expect(await read("x".repeat(300))).toMatchObject(failure("io", "name too long"));
  expect((await read("a\0b")).error).toMatchObject({ code: "invalid_arguments" });
});
