import type { AskUserReply, AskUserRequest, Question } from "../../../client/index.js";
import { button, element, field, form, submitButton } from "./element.js";
import { prose, proseLine } from "./shown-text.js";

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
  const other = element("textarea", { rows: 1, dir: "auto" });
  const chosen = () => choices.filter(({ input }) => input.checked).map(({ label }) => label);
  // A single choice is an option or the person's own words, never both. The words stay, in case they go back to them.
  const isSetAside = (): boolean => !multi_select && chosen().length > 0;
  const aside = element(
    "p",
    { className: "quiet", hidden: true },
    "Your own words are kept, and not sent while an option is chosen. Click or type in them to send them instead.",
  );
  const drawAside = (): void => {
    aside.hidden = !isSetAside() || other.value.trim() === "";
    other.classList.toggle("set-aside", !aside.hidden);
  };
  const useOwnWords = (): void => {
    if (!multi_select && other.value.trim() !== "") for (const { input } of choices) input.checked = false;
    drawAside();
  };
  other.oninput = useOwnWords;
  other.onclick = useOwnWords;
  for (const { input } of choices) input.onchange = drawAside;
  const root = element(
    "fieldset",
    "",
    element("legend", "", header && element("span", "tag", proseLine(header)), element("bdi", "", prose(question))),
    ...choices.map(({ input, label, description }) =>
      element(
        "label",
        "choice",
        input,
        element("span", { dir: "auto" }, proseLine(label), description && element("small", "", prose(description))),
      ),
    ),
    field(choices.length > 0 ? "In your own words" : "Your answer", other),
    aside,
  );
  const read = () => ({
    selected: chosen(),
    ...(!isSetAside() && other.value.trim() && { other: other.value }),
  });
  return { root, read };
}
