import { visibleLine } from "../../../base/visible-text.js";
import type { ApprovalAnswer, ApprovalRequest } from "../../../client/index.js";
import { requestLines } from "../../../client/terminal/approval-lines.js";
import { effectTag } from "./effect-tag.js";
import { button, element, field, form } from "./element.js";
import { preview } from "./preview.js";
import { jsonText } from "./shown-text.js";

/** A longer preview would stall the page. A request that cannot be shown whole cannot be approved. */
const MAX_REVIEWED_CHARS = 200_000;

/** The form for one approval. Its default, which Enter in the feedback field takes, is to deny. */
export function approvalCard(request: ApprovalRequest, answer: (answer: ApprovalAnswer) => void): HTMLElement {
  // The preview's lines come from the terminal's code, so that both agree on what counts as a diff.
  const lines = requestLines(request).filter(({ exact }) => exact);
  const reviewable = lines.reduce((chars, { text }) => chars + text.length + 1, 0) <= MAX_REVIEWED_CHARS;
  const feedback = element("input", { placeholder: "What should the agent do instead?" });
  const deny = (): void => answer({ decision: "deny", feedback: feedback.value.trim() || undefined });
  const allow = (scope: "once" | "conversation") => () => answer({ decision: "allow", scope });
  const tooLong = `This is over ${MAX_REVIEWED_CHARS.toLocaleString("en")} characters, too long to show. It cannot be allowed here.`;

  return element(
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
    request.reason && element("p", "caution", visibleLine(request.reason, 2000)),
    reviewable ? preview(lines) : element("p", "problem", tooLong),
    request.preview &&
      element("details", "more", element("summary", "", "Arguments"), element("pre", "", jsonText(request.args))),
    form(
      deny,
      field("Feedback, if you deny", feedback),
      element(
        "div",
        "actions",
        element("button", { type: "submit", className: "danger" }, "Deny"),
        reviewable && button("Allow once", allow("once"), "primary"),
        reviewable && button("Allow for this conversation", allow("conversation")),
      ),
      reviewable && element("p", "quiet", `“For this conversation” covers ${visibleLine(request.covers, 300)}.`),
    ),
  );
}
