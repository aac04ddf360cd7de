// The editor's side: its unsaved buffers stand in for the disk, and it has a tool of its own.
import { relative } from "node:path";
import { defineTool, type Tool, ToolError } from "toolferry/client";
import { diskFileSystem, type FileSystem } from "toolferry/os";

/** The text of each open file, by real path. */
export type Buffers = Map<string, string>;

export function bufferedFileSystem(buffers: Buffers): Partial<FileSystem> {
  return {
    async readFile(path) {
      const text = buffers.get(path);
      return text === undefined ? diskFileSystem.readFile(path) : Buffer.from(text);
    },
    async writeFile(path, bytes, previous) {
      const text = buffers.get(path);
      if (text === undefined) return diskFileSystem.writeFile(path, bytes, previous);
      if (!previous || !Buffer.from(text).equals(previous)) {
        throw new ToolError("The person has typed in this file since. Read it again.", { category: "conflict" });
      }
      buffers.set(path, Buffer.from(bytes).toString());
    },
    async deleteFile(path) {
      await diskFileSystem.deleteFile(path).catch((error) => {
        // A buffer that was never saved has no file.
        if (error.code !== "ENOENT" || !buffers.has(path)) throw error;
      });
      buffers.delete(path);
    },
  };
}

/** A real editor would ask its language servers. This one knows only JSON. */
export function diagnosticsTool(root: string, buffers: Buffers): Tool {
  return defineTool({
    name: "diagnostics",
    description: "List the problems that the editor sees in the open files, saved or not.",
    effect: "read",
    run() {
      const problems: string[] = [];
      for (const [path, text] of buffers) {
        try {
          if (path.endsWith(".json")) JSON.parse(text);
        } catch (error) {
          problems.push(`${relative(root, path)}: ${error}`);
        }
      }
      return problems.join("\n") || "No problems.";
    },
  });
}
