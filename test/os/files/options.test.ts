import { join } from "node:path";
import { createWorkspace, diskFileSystem, osTools } from "toolferry/os";
import { builtinTools } from "toolferry/protocol";
import { expect, test } from "vitest";
import { specOf } from "../../../base/define-tool.js";
import { failure, folderWith, startWorkspace } from "./workspace.js";

test("the tools are guarded, and match the specs that a server can pin", () => {
  const tools = osTools({ root: folderWith() });
  expect(tools.map((tool) => tool.name)).toEqual(expect.arrayContaining(["read", "edit", "bash"]));
  expect(tools.filter((tool) => !tool.guarded)).toEqual([]);
  expect(tools.slice(0, 7).map(specOf)).toEqual(Object.values(builtinTools).slice(0, 7));
});

test("bad options are refused by name", () => {
  const root = folderWith({ file: "" });
  const refusals: [any, string][] = [
    [undefined, "takes an object"],
    [{}, "root must be the path of a folder"],
    [{ root: join(root, "none") }, "root cannot be used: ENOENT"],
    [{ root, extraRoot: [] }, 'Did you mean "extraRoots"?'],
    [{ root, extraRoots: root }, "extraRoots must be an array"],
    [{ root, extraRoots: [join(root, "file")] }, "extraRoots[0] must be a folder"],
    [{ root, fileSystem: { readfile() {} } }, 'Did you mean "readFile"?'],
    [{ root, fileSystem: { readFile: true } }, "fileSystem.readFile must be a function"],
    [{ root, maxTasks: -1 }, "maxTasks must be a number"],
  ];
  for (const [options, message] of refusals) expect(() => osTools(options)).toThrow(message);
  expect(() => createWorkspace({ root, maxUndoByte: 1 } as any)).toThrow('Did you mean "maxUndoBytes"?');
  expect(() => createWorkspace({ root, maxUndoBytes: -1 })).toThrow("maxUndoBytes must be a number");
});

test("an editor's unsaved buffers are read and edited in place of the disk, inside the roots only", async () => {
  const buffers = new Map<string, Uint8Array>();
  const fileSystem = {
    readFile: async (path) => buffers.get(path) ?? diskFileSystem.readFile(path),
    async writeFile(path, bytes, previous) {
      if (buffers.has(path)) buffers.set(path, bytes);
      else await diskFileSystem.writeFile(path, bytes, previous);
    },
  };
  const { read, edit, at, text } = await startWorkspace({ open: "saved", closed: "old" }, { fileSystem });
  for (const name of ["open", "untitled", "../outside"]) buffers.set(at(name), Buffer.from("old, unsaved"));
  for (const name of ["open", "untitled", "closed"]) {
    await read(name);
    expect((await edit(name, "old", "new")).ok).toBe(true);
  }
  expect([String(buffers.get(at("open"))), text("open"), text("closed")]).toEqual(["new, unsaved", "saved", "new"]);
  expect((await read("../outside")).error.code).toBe("denied");
  buffers.set(at("open"), Buffer.from("new, typed since"));
  expect(await edit("open", "new", "newer")).toMatchObject(failure("conflict", "since you last read it"));
});
