import { visibleLine } from "../../../base/visible-text.js";
import type { ApprovalAnswer, ApprovalRequest } from "../../../client/index.js";
import { isRecord } from "../../../protocol/value.js";
import { settle } from "./aim.js";
import { type ArgumentEditor, argumentEditor } from "./argument-editor.js";
import { effectTag } from "./effect-tag.js";
import { button, element, field, fill, form, problemLine } from "./element.js";
import { review } from "./review.js";
import { problemText, proseLine } from "./shown-text.js";

/** The form for one approval. Its default, which Enter in the feedback field takes, is to deny. */
export function approvalCard(request: ApprovalRequest, answer: (answer: ApprovalAnswer) => void): HTMLElement {
  const { args } = request;
  const reviewed = review(request);
  const body = element("div", "", reviewed);
  const feedback = element("input", { placeholder: "What to do instead" });
  const problem = problemLine();
  const actions = element("div", "actions");
  const covers = element("p", "quiet", `“For this conversation” covers ${visibleLine(request.covers, 300)}.`);
  const denyButton = element("button", { type: "submit", className: "danger" }, "Deny");
  const deny = (): void => answer({ decision: "deny", feedback: feedback.value.trim() || undefined });

  const allowEdited = (editor: ArgumentEditor): void => {
    try {
      answer({ decision: "allow", scope: "once", args: editor.read() });
    } catch (error) {
      problem.textContent = problemText(error);
    }
  };
  const drawActions = (editor: ArgumentEditor | undefined): void => {
    const allowForGood = (allEdits?: true) => () => answer({ decision: "allow", scope: "conversation", allEdits });
    const isEditable = isRecord(args) && Object.keys(args).length > 0;
    const others = editor
      ? [
          button("Allow as edited", () => allowEdited(editor), "primary"),
          button("Discard edits", () => edit(undefined)),
        ]
      : [
          button("Allow once", () => answer({ decision: "allow", scope: "once" }), "primary"),
          button("Allow for this conversation", allowForGood()),
          request.offersAllEdits && button("Allow all edits", allowForGood(true)),
          isEditable && button("Edit arguments", () => edit(argumentEditor(args)), "plain"),
        ];
    fill(actions, [denyButton, ...others]);
  };
  // The preview is of the arguments as they came, so the editor takes its place.
  const edit = (editor: ArgumentEditor | undefined): void => {
    fill(body, [editor?.root ?? reviewed]);
    drawActions(editor);
    covers.hidden = editor !== undefined;
    problem.textContent = "";
    settle(card.parentElement ?? card);
    (editor?.root.querySelector("textarea") ?? card).focus();
  };
  body.oninput = () => {
    problem.textContent = "";
  };
  if (request.offersAllEdits) covers.append(" “All edits” covers every edit inside the workspace, except to dotfiles.");
  drawActions(undefined);

  const card = element(
    "article",
    { className: "card request approval", ariaLabel: "Approval" },
    element(
      "header",
      "",
      element("h2", "", "Approval needed"),
      element("code", "", visibleLine(request.name, 64)),
      effectTag(request.effect),
    ),
    element("p", "summary", visibleLine(request.summary, 1000)),
    request.reason && element("p", "caution", proseLine(request.reason, 2000)),
    body,
    problem,
    form(deny, field("Feedback, if you deny", feedback), actions, covers),
  );
  return card;
}
