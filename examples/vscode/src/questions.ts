// Shows the questions of `ask_user` as the editor's pickers, one after another.
import type { Answer, Question, QuestionPrompt } from "toolferry/client";
import * as vscode from "vscode";

export function showQuestions({ request, answer }: QuestionPrompt): vscode.Disposable {
  const closed = new vscode.CancellationTokenSource();
  async function askAll(): Promise<void> {
    const answers: Answer[] = [];
    for (const question of request.questions) {
      const given = await ask(question, closed.token);
      if (closed.token.isCancellationRequested) return;
      if (!given) return void answer({ declined: true });
      answers.push(given);
    }
    answer({ answers });
  }
  void askAll();
  return new vscode.Disposable(() => closed.cancel());
}

/** Resolves with nothing if the person presses Escape. */
async function ask(asked: Question, token: vscode.CancellationToken): Promise<Answer | undefined> {
  const { question, options = [], multi_select: canPickMany } = asked;
  // Not in `prompt`, where a model's text could become a link that runs a command.
  const box = { title: question, ignoreFocusOut: true };
  const own = { label: "$(edit) Other…", value: undefined };
  const items = options.map(({ label, description }) => ({
    label: withoutIcons(label),
    detail: description && withoutIcons(description),
    value: label,
  }));

  const picked = items.length
    ? await vscode.window.showQuickPick([...items, own], { ...box, canPickMany }, token)
    : own;
  if (!picked) return undefined;
  const chosen = [picked].flat();
  const selected = chosen.flatMap(({ value }) => value ?? []);
  if (!chosen.includes(own)) return { question, selected };
  const other = await vscode.window.showInputBox(box, token);
  return other === undefined ? undefined : { question, selected, other };
}

const withoutIcons = (text: string): string => text.replaceAll("$(", "\\$(");
