import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createWorkspace } from "toolferry/os";
import { expect, onTestFinished } from "vitest";
import { startPair } from "../../support/pair.js";

/** A scratch folder that holds `files`, removed when the test ends. */
export function folderWith(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "toolferry-files-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** The OS tools on real files, behind a real socket. */
export async function startWorkspace(files: Record<string, string | Uint8Array> = {}, options: any = {}) {
  const root: string = options.root ?? folderWith(files);
  const { tools, undo, changes, on } = createWorkspace({ ...options, root });
  let person: (request: any) => unknown = () => false;
  const pair = await startPair({ tools, listen: { trust: "full", approve: (request) => person(request) } });

  /** Makes a call that a person is there for. The outcome comes with the `request` that they were shown, if any. */
  async function asked(name: string, args: object, answer: () => unknown = () => true, trust = "ask") {
    let request: any;
    person = (shown) => {
      request = shown;
      return answer();
    };
    await pair.listener.setTrust(trust as any);
    const outcome = await pair.call(name, args);
    await pair.listener.setTrust("full");
    return { ...outcome, request };
  }
  return {
    ...pair,
    root,
    tools,
    at: (name: string) => join(root, name),
    bytes: (name: string) => readFileSync(join(root, name)),
    text: (name: string) => readFileSync(join(root, name), "utf8"),
    read: (path: string, more = {}): Promise<any> => pair.call("read", { path, ...more }),
    edit: (path: string, old_string: string, new_string: string, more = {}): Promise<any> =>
      pair.call("edit", { path, old_string, new_string, ...more }),
    write: (path: string, content: string): Promise<any> => pair.call("write", { path, content }),
    patch: (patch: string, options?: object): Promise<any> => pair.call("patch", { patch }, options),
    move: (from: string, to: string, options?: object): Promise<any> => pair.call("move", { from, to }, options),
    undo,
    changes,
    on,
    asked,
    /** An edit that the person looks at and refuses. */
    preview: (path: string, old_string: string, new_string: string, more = {}) =>
      asked("edit", { path, old_string, new_string, ...more }, () => false),
  };
}

/** A workspace with one file, `f`, that has been read. */
export async function startWithFile(contents: string | Uint8Array, options: any = {}) {
  const workspace = await startWorkspace({ f: contents }, options);
  return { ...workspace, shown: await workspace.read("f") };
}

/** Everything under a folder, with modes, contents and link targets, for comparing. */
export function snapshot(folder: string) {
  const describe = (path: string) => {
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) return `-> ${readlinkSync(path)}`;
    return [stats.mode.toString(8), stats.isDirectory() ? snapshot(path) : readFileSync(path, "latin1")];
  };
  return Object.fromEntries(readdirSync(folder).map((name) => [name, describe(join(folder, name))]));
}

/** What a failed outcome should match. */
export function failure(category: string, message: string) {
  return { ok: false, error: { category, message: expect.stringContaining(message) } };
}
