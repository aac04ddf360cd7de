// The extension's entry: the account, the status bar and the commands that connect and disconnect.
import { type ClientState, promptStore } from "toolferry/client";
import * as vscode from "vscode";
import { type Account, lend } from "./lend.js";
import { showPrompts } from "./prompts.js";
import { registerViews } from "./views.js";

// The address is kept with the token, and not in a setting, so that no folder's settings can send the token elsewhere.
const ACCOUNT = "account";
const LABELS = {
  connected: "$(plug) Agent: ready",
  reconnecting: "$(sync~spin) Agent: connecting",
  closed: "Agent: off",
};

// There is no `deactivate`: a client that exits without closing hands its open calls to the reloaded window.
export async function activate({ secrets, storageUri, subscriptions }: vscode.ExtensionContext): Promise<void> {
  const folder = vscode.workspace.workspaceFolders?.[0];
  const prompts = promptStore();
  const output = vscode.window.createOutputChannel("Agent");
  const status = vscode.window.createStatusBarItem();
  let state: ClientState = "closed";
  let lending = { stop: new AbortController(), ended: Promise.resolve() };

  function showState(now = state): void {
    state = now;
    const waiting = prompts.getSnapshot().length;
    status.text = waiting ? `$(bell-dot) Agent: ${waiting} waiting` : LABELS[state];
    status.command = waiting ? "toolferry.showPrompt" : "toolferry.connect";
    status.backgroundColor = waiting ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    status.show();
  }

  async function lendWithSavedAccount(signal: AbortSignal): Promise<void> {
    const saved = await secrets.get(ACCOUNT);
    if (!saved) return;
    if (!folder || !storageUri) throw new Error("Open a folder to lend it to the agent.");
    await lend(JSON.parse(saved), { folder, storage: storageUri.fsPath, prompts, output, showState }, signal);
  }

  function restart(): void {
    lending.stop.abort();
    const stop = new AbortController();
    const ended = lending.ended
      .then(() => lendWithSavedAccount(stop.signal))
      .catch((error: Error) => {
        if (stop.signal.aborted) return;
        output.appendLine(error.message);
        output.show(true);
      })
      .finally(() => showState("closed"));
    lending = { stop, ended };
  }

  async function askForAccount(): Promise<void> {
    const box = { title: "Connect to a toolferry server", ignoreFocusOut: true };
    const url = await vscode.window.showInputBox({ ...box, placeHolder: "wss://agent.example.com" });
    const token = url && (await vscode.window.showInputBox({ ...box, placeHolder: "Token", password: true }));
    if (token) await secrets.store(ACCOUNT, JSON.stringify({ url: url.trim(), token: token.trim() } satisfies Account));
  }

  subscriptions.push(
    output,
    status,
    registerViews(),
    showPrompts(prompts),
    new vscode.Disposable(prompts.subscribe(() => showState())),
    secrets.onDidChange(restart),
    vscode.commands.registerCommand("toolferry.connect", askForAccount),
    vscode.commands.registerCommand("toolferry.disconnect", () => secrets.delete(ACCOUNT)),
  );
  restart();
}
