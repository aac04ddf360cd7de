// What the editor knows and the disk does not. Each tool keeps to the folder that is lent.
import { defineTool, type Tool } from "toolferry/client";
import * as vscode from "vscode";

export function editorTools(folder: vscode.WorkspaceFolder): Tool[] {
  const isLent = (uri: vscode.Uri): boolean => vscode.workspace.getWorkspaceFolder(uri)?.index === folder.index;
  const nameOf = (uri: vscode.Uri): string => vscode.workspace.asRelativePath(uri, false);

  const diagnostics = defineTool({
    name: "diagnostics",
    description: "List the errors and warnings that the editor shows, unsaved files included.",
    effect: "read",
    run() {
      const lines = vscode.languages
        .getDiagnostics()
        .filter(([uri]) => isLent(uri))
        .flatMap(([uri, problems]) =>
          problems.map(
            ({ range, severity, message }) =>
              `${nameOf(uri)}:${range.start.line + 1}: ${vscode.DiagnosticSeverity[severity]}: ${message}`,
          ),
        );
      return lines.join("\n") || "The editor shows no problems. It may check only the files that are open.";
    },
  });

  const selection = defineTool({
    name: "selection",
    description: "Get the file that the user is looking at, and the lines that they have selected in it.",
    effect: "read",
    run() {
      const editor = vscode.window.activeTextEditor;
      if (!editor || !isLent(editor.document.uri)) return "No file of the folder is in view.";
      const { document, selection } = editor;
      return {
        path: nameOf(document.uri),
        firstLine: selection.start.line + 1,
        lastLine: selection.end.line + 1,
        text: document.getText(selection),
      };
    },
  });

  return [diagnostics, selection];
}
