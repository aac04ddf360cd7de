import type { Decision } from "../../base/approval.js";
import { visibleLine } from "../../base/visible-text.js";
import type { ApprovalRequest } from "../../protocol/approval.js";
import { argumentLines, requestLines } from "./approval-lines.js";
import type { Dialog } from "./dialog.js";
import { editArguments } from "./edit-arguments.js";

const DENY: Decision = { decision: "deny" };
const ALL_EDITS = { value: "allEdits", label: "Allow all edits inside the workspace for this conversation" } as const;

/** Asks the person to approve a call. No menu's default approves, and neither does Escape. */
export async function askApproval(dialog: Dialog, request: ApprovalRequest): Promise<Decision> {
  dialog.begin(`Approval: ${visibleLine(request.name, 64)} (${visibleLine(request.effect, 16)})`);
  if (!(await dialog.show(requestLines(request), "Deny"))) return DENY;
  for (;;) {
    const choice = await dialog.choose("Allow this call?", [
      { value: "deny", label: "Deny" },
      { value: "once", label: "Allow once" },
      { value: "conversation", label: `Allow for this conversation: ${visibleLine(request.covers, 300)}` },
      ...(request.offersAllEdits === true ? [ALL_EDITS] : []),
      { value: "edit", label: "Allow with edited arguments" },
      { value: "feedback", label: "Deny with feedback for the model" },
    ]);
    if (choice === undefined || choice === "deny") return DENY;
    if (choice === "once" || choice === "conversation") return { decision: "allow", scope: choice };
    if (choice === "allEdits") return { decision: "allow", scope: "conversation", allEdits: true };
    const decision = choice === "edit" ? await allowEdited(dialog, request.args) : await denyWithFeedback(dialog);
    if (decision) return decision;
  }
}

async function denyWithFeedback(dialog: Dialog): Promise<Decision | undefined> {
  const feedback = await dialog.write("What should the model do instead? (Esc goes back)");
  return feedback === undefined ? undefined : { ...DENY, ...(feedback.trim() && { feedback }) };
}

async function allowEdited(dialog: Dialog, original: unknown): Promise<Decision | undefined> {
  let args = await editArguments(dialog, original);
  while (args && (await dialog.show([{ text: "" }, ...argumentLines(args)], "Go back"))) {
    const choice = await dialog.choose("Run with these arguments?", [
      { value: "edit", label: "Keep editing" },
      { value: "allow", label: "Allow once" },
      { value: "discard", label: "Discard the edits" },
    ]);
    if (choice === "allow") return { decision: "allow", args };
    if (choice !== "edit") break;
    args = (await editArguments(dialog, args)) ?? args;
  }
  return undefined;
}
