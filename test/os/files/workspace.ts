import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { osTools } from "toolferry/os";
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
  const tools = osTools({ ...options, root });
  const edit: any = tools.find((tool) => tool.name === "edit");
  // The two halves of an approved edit as calls of their own, so that a test can act between them.
  let prepared: unknown;
  const half = { ...edit, prepare: undefined };
  const halves = [
    { ...half, name: "preview", run: async (args, context) => (prepared = await edit.prepare(args, context)) },
    { ...half, name: "apply", run: (args, context) => edit.run(args, { ...context, prepared }) },
  ];
  const pair = await startPair({ tools: [...tools, ...halves], listen: { trust: "full" } });
  const editing =
    (name: string) =>
    (path: string, old_string: string, new_string: string, more = {}): Promise<any> =>
      pair.call(name, { path, old_string, new_string, ...more });
  return {
    ...pair,
    root,
    tools,
    at: (name: string) => join(root, name),
    bytes: (name: string) => readFileSync(join(root, name)),
    text: (name: string) => readFileSync(join(root, name), "utf8"),
    read: (path: string, more = {}): Promise<any> => pair.call("read", { path, ...more }),
    edit: editing("edit"),
    preview: editing("preview"),
    apply: editing("apply"),
  };
}

/** A workspace with one file, `f`, that has been read. */
export async function startWithFile(contents: string | Uint8Array, options: any = {}) {
  const workspace = await startWorkspace({ f: contents }, options);
  return { ...workspace, shown: await workspace.read("f") };
}

/** What a failed outcome should match. */
export function failure(category: string, message: string) {
  return { ok: false, error: { category, message: expect.stringContaining(message) } };
}
