// Lists the files that the last turn changed, and undoes that turn.
import type { Workspace, WorkspaceChange } from "toolferry/os";
import * as vscode from "vscode";
import { showChanges } from "./views.js";

export function showLastTurn(workspace: Workspace): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();

  async function undo(): Promise<void> {
    const undone = await workspace.undo();
    if (!undone.ok) {
      const choices = undone.reason === "conflict" ? ["Undo the Other Files"] : [];
      const options = { modal: true, detail: undone.message };
      if (await vscode.window.showWarningMessage("Nothing was undone.", options, ...choices)) {
        await workspace.undo({ ifStuck: "partial" });
      }
    }
    changed.fire();
  }

  return vscode.Disposable.from(
    new vscode.Disposable(workspace.on("change", () => changed.fire())),
    vscode.commands.registerCommand("toolferry.undo", undo),
    vscode.commands.registerCommand("toolferry.showChange", (change: WorkspaceChange) =>
      showChanges(`${change.path} (last turn)`, [change]),
    ),
    vscode.window.registerTreeDataProvider<WorkspaceChange>("toolferry.lastTurn", {
      onDidChangeTreeData: changed.event,
      getChildren: (parent) => (parent ? [] : workspace.changes()),
      getTreeItem: (change) => ({
        label: change.path,
        description: change.oldText === null ? "created" : change.newText === null ? "deleted" : "edited",
        command: { command: "toolferry.showChange", title: "Show the Change", arguments: [change] },
      }),
    }),
  );
}
