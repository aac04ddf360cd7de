// Shows the oldest open prompt, and takes it down once it is answered, here or elsewhere.
import type { Prompt, PromptStore } from "toolferry/client";
import * as vscode from "vscode";
import { closeApprovals, showApproval } from "./approval.js";
import { showQuestions } from "./questions.js";

/** Long enough that the second half of a double click cannot answer the next prompt. */
const PAUSE_MS = 600;

export function showPrompts(prompts: PromptStore): vscode.Disposable {
  let oldest: Prompt | undefined;
  let view: vscode.Disposable | undefined;
  let timer: NodeJS.Timeout | undefined;

  function takeDown(): void {
    clearTimeout(timer);
    view?.dispose();
    view = undefined;
  }

  function showOldest(): void {
    takeDown();
    const prompt = prompts.getSnapshot()[0];
    oldest = prompt;
    if (!prompt) return;
    timer = setTimeout(() => {
      view = prompt.kind === "approval" ? showApproval(prompt) : showQuestions(prompt);
    }, PAUSE_MS);
  }

  void closeApprovals();
  return vscode.Disposable.from(
    new vscode.Disposable(prompts.subscribe(() => prompts.getSnapshot()[0] !== oldest && showOldest())),
    vscode.commands.registerCommand("toolferry.showPrompt", showOldest),
    new vscode.Disposable(takeDown),
  );
}
