// Lets the file tools read and edit what is open in the editor, saved or not.
import { realpathSync } from "node:fs";
import { ToolError } from "toolferry/client";
import { diskFileSystem, type FileSystem } from "toolferry/os";
import * as vscode from "vscode";

export const bufferedFiles: Partial<FileSystem> = {
  async readFile(path) {
    const document = documentAt(path);
    return document ? bytesOf(document) : diskFileSystem.readFile(path);
  },

  async writeFile(path, bytes, previous) {
    const document = documentAt(path);
    if (!document) return diskFileSystem.writeFile(path, bytes, previous);
    const { version, isDirty, encoding } = document;
    const unchanged = previous && Buffer.compare(await bytesOf(document), previous) === 0;
    const edit = new vscode.WorkspaceEdit();
    edit.replace(document.uri, ...difference(document, await vscode.workspace.decode(bytes, { encoding })));
    // As an edit of the buffer, the change joins the editor's own undo history.
    if (!unchanged || document.version !== version || !(await vscode.workspace.applyEdit(edit))) {
      throw new ToolError("The person has typed in this file since. Read it again.", { category: "conflict" });
    }
    // Commands see only the disk, so a saved file stays saved. The person's unsaved work is theirs to save.
    if (!isDirty) await document.save();
  },
};

function documentAt(path: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri }) => uri.scheme === "file" && realPath(uri.fsPath) === path);
}

/** The file tools name a file by its real path. The buffer of a deleted file has none, and is left alone. */
function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

function bytesOf(document: vscode.TextDocument): Thenable<Uint8Array> {
  return vscode.workspace.encode(document.getText(), { encoding: document.encoding });
}

/** The lines that differ and their replacement, so that the cursor and the folds around them stay where they are. */
function difference(document: vscode.TextDocument, text: string): [vscode.Range, string] {
  const [before, after] = [document.getText().split(/(?<=\n)/), text.split(/(?<=\n)/)];
  let start = 0;
  while (start < before.length - 1 && before[start] === after[start]) start++;
  let end = before.length;
  while (end > start && after.length > start && before[end - 1] === after.at(-1)) {
    end--;
    after.pop();
  }
  return [document.validateRange(new vscode.Range(start, 0, end, 0)), after.slice(start).join("")];
}
