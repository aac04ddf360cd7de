import { visibleLine } from "../../../base/visible-text.js";
import type { AskUserReply, AskUserRequest, Question } from "../../../client/index.js";
import { button, element, field, form, submitButton } from "./element.js";
import { prose } from "./shown-text.js";

/** The form for one call of `ask_user`. */
export function questionCard({ questions, problem }: AskUserRequest, reply: (reply: AskUserReply) => void) {
  const parts = questions.map(questionFields);
  const body = form(
    () => reply({ answers: parts.map(({ read }) => read()) }),
    ...parts.map(({ root }) => root),
    element(
      "div",
      "actions",
      submitButton(questions.length > 1 ? "Send answers" : "Send answer"),
      button("Decline", () => reply({ declined: true })),
    ),
  );
  return element(
    "article",
    { className: "card request question", ariaLabel: "Question" },
    element("header", "", element("h2", "", "The agent asks")),
    problem && element("p", { className: "problem", role: "alert" }, problem),
    body,
  );
}

function questionFields({ question, header, options = [], multi_select }: Question, position: number) {
  const choices = options.map((option) => ({
    ...option,
    input: element("input", { type: multi_select ? "checkbox" : "radio", name: `question-${position}` }),
  }));
  const other = element("textarea", { rows: 1 });
  if (!multi_select) {
    // A single choice is an option or the person's own words, never both.
    other.oninput = () => {
      for (const { input } of choices) input.checked = false;
    };
    const clearOther = (): void => {
      other.value = "";
    };
    for (const { input } of choices) input.onchange = clearOther;
  }
  const root = element(
    "fieldset",
    "",
    element("legend", "", header && element("span", "tag", visibleLine(header)), prose(question)),
    ...choices.map(({ input, label, description }) =>
      element(
        "label",
        "choice",
        input,
        element("span", "", visibleLine(label), description && element("small", "", prose(description))),
      ),
    ),
    field(choices.length > 0 ? "In your own words" : "Your answer", other),
  );
  const read = () => ({
    selected: choices.filter(({ input }) => input.checked).map(({ label }) => label),
    ...(other.value.trim() && { other: other.value }),
  });
  return { root, read };
}
