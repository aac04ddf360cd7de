// Shows an approval as a diff, or as text, with its answers in the editor's title bar.
import type { ApprovalPrompt } from "toolferry/client";
import * as vscode from "vscode";
import { closeTabs, showChanges, showText } from "./views.js";

const TITLE = "Allow? ";
const isApproval = (tab: vscode.Tab | undefined): boolean => tab?.label.startsWith(TITLE) ?? false;

/** Also for a reloaded window, which restores the tabs of approvals that the old process held. */
export const closeApprovals = (): Thenable<unknown> => closeTabs(isApproval);

/** Closing the tab answers nothing: the status bar opens it again. */
export function showApproval({ request, answer }: ApprovalPrompt): vscode.Disposable {
  const { summary, reason, preview, changes, covers, args } = request;
  const title = TITLE + summary;
  const details = [summary, reason, preview ?? JSON.stringify(args, null, 2)].filter(Boolean).join("\n\n");
  const opened = changes?.length ? showChanges(title, changes) : showText(title, details);

  const offerAnswers = (inView: boolean) =>
    vscode.commands.executeCommand("setContext", "toolferry.approvalInView", inView);
  const follow = () => offerAnswers(isApproval(vscode.window.tabGroups.activeTabGroup.activeTab));

  return vscode.Disposable.from(
    vscode.window.tabGroups.onDidChangeTabs(follow),
    vscode.window.tabGroups.onDidChangeTabGroups(follow),
    vscode.commands.registerCommand("toolferry.allow", () => answer(true)),
    vscode.commands.registerCommand("toolferry.deny", () => answer(false)),
    vscode.commands.registerCommand("toolferry.allowAlways", async () => {
      const question = "Allow this for the rest of the conversation?";
      if (await vscode.window.showWarningMessage(question, { modal: true, detail: covers }, "Allow")) {
        answer({ decision: "allow", scope: "conversation" });
      }
    }),
    new vscode.Disposable(() => Promise.all([offerAnswers(false), opened.then(closeApprovals)])),
  );
}
