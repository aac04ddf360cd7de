// Stands by as a device, and lends one folder to every conversation that it is invited to.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type Client, connect, type Listener, type PromptStore, type TrustMode } from "toolferry/client";
import { createWorkspace, describeEnvironment, diskState } from "toolferry/os";
import * as vscode from "vscode";
import { bufferedFiles } from "./buffers.js";
import { editorTools } from "./editor-tools.js";
import { showLastTurn } from "./last-turn.js";

export interface Account {
  url: string;
  token: string;
}

export interface Window {
  folder: vscode.WorkspaceFolder;
  storage: string;
  prompts: PromptStore;
  output: vscode.OutputChannel;
  showState(state: Client["state"]): void;
}

const trust = (): TrustMode => vscode.workspace.getConfiguration("toolferry").get("trust", "ask");
const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 8);

/** Lends the folder until `signal` fires or the server refuses the token, and then rejects with the cause. */
export async function lend({ url, token }: Account, window: Window, signal: AbortSignal): Promise<void> {
  const { folder, prompts, output, showState } = window;
  const root = folder.uri.fsPath;
  // The state carries open calls, grants and undo across Reload Window.
  const state = diskState(join(window.storage, digest(url)));
  const workspace = createWorkspace({ root, state, fileSystem: bufferedFiles, ripgrepPath: editorsRipgrep() });
  const tools = [...workspace.tools, ...editorTools(folder), prompts.askUser];
  const info = await describeEnvironment({ root });
  const views = [showLastTurn(workspace)];
  let client: Client | undefined;

  try {
    showState("reconnecting");
    client = await connect({ url, token, state, waitForServer: { signal } });
    client.on("state", (event) => showState(event.state));
    client.on("error", (error) => output.appendLine(error.message));
    const device = await client.standBy({
      name: `${folder.name}-${digest(info.machine + root)}`,
      info,
      join: () => ({ tools, info, trust: trust(), approve: prompts.approve }),
    });
    device.on("listener", (listener) => showCommandOutput(listener, output));
    views.push(
      vscode.workspace.onDidChangeConfiguration(({ affectsConfiguration }) => {
        if (affectsConfiguration("toolferry.trust"))
          for (const listener of device.listeners) listener.setTrust(trust());
      }),
    );
    showState("connected");
    const ended = AbortSignal.any([signal, device.signal]);
    if (!ended.aborted) await new Promise((resolve) => ended.addEventListener("abort", resolve));
    throw ended.reason;
  } finally {
    for (const view of views) view.dispose();
    await client?.close();
  }
}

function showCommandOutput(listener: Listener, output: vscode.OutputChannel): void {
  let lastCall: string | undefined;
  listener.on("progress", ({ callId, name, args, update }) => {
    if (name !== "bash") return;
    if (callId !== lastCall) {
      lastCall = callId;
      output.appendLine(`\n$ ${(args as { command: string }).command}`);
      output.show(true);
    }
    const { stdout = "", stderr = "" } = update as { stdout?: string; stderr?: string };
    output.append(stripVTControlCharacters(stdout + stderr));
  });
}

/** A bundle cannot hold ripgrep, but the editor ships one. Without it, `rg` is looked for on the PATH. */
function editorsRipgrep(): string | undefined {
  const program = process.platform === "win32" ? "rg.exe" : "rg";
  return ["node_modules", "node_modules.asar.unpacked"]
    .map((modules) => join(vscode.env.appRoot, modules, "@vscode/ripgrep/bin", program))
    .find(existsSync);
}
