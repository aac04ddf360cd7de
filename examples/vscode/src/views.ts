// Shows texts that are in no file: the two sides of a change, or a command.
import type { FileChange } from "toolferry/client";
import * as vscode from "vscode";

const SCHEME = "toolferry";
const texts = new Map<string, string>();
let made = 0;

export function registerViews(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: ({ query }) => texts.get(query),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && texts.delete(uri.query)),
  );
}

/** The file's name gives the text its syntax colours. */
function uriOf(path: string, text: string | null): vscode.Uri {
  const query = `${process.pid}.${++made}`;
  texts.set(query, text ?? "");
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path.replace(/^\/+/, "")}`, query });
}

export function showText(title: string, text: string): Thenable<unknown> {
  return vscode.commands.executeCommand("vscode.open", uriOf("call.txt", text), { preview: false }, title);
}

export function showChanges(title: string, changes: readonly FileChange[]): Thenable<unknown> {
  const sides = changes.map(({ path, oldText, newText }) => [uriOf(path, oldText), uriOf(path, newText)] as const);
  const [first, second] = sides;
  if (first && !second) return vscode.commands.executeCommand("vscode.diff", ...first, title, { preview: false });
  const files = sides.map(([before, after]) => [after, before, after]);
  return vscode.commands.executeCommand("vscode.changes", title, files);
}

export function closeTabs(test: (tab: vscode.Tab) => boolean): Thenable<unknown> {
  const { tabGroups } = vscode.window;
  return tabGroups.close(tabGroups.all.flatMap(({ tabs }) => tabs).filter(test));
}
