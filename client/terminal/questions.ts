import { visibleLine, visibleLines } from "../../base/visible-text.js";
import type { Question, QuestionOption } from "../../protocol/builtin/ask-user.js";
import type { AskUserReply, AskUserRequest } from "../ask-user.js";
import type { Choice, Dialog, Line } from "./dialog.js";

type Reply = { selected: string[]; other?: string };

const DECLINE = "Decline to answer";
const OTHER = { value: "other", label: "Other: answer in your own words" } as const;
/** Longer options are written out above the menu, which has to fit on the screen. */
const MAX_MENU_CHARS = 140;

export async function askQuestions(dialog: Dialog, { questions, problem }: AskUserRequest): Promise<AskUserReply> {
  dialog.begin(questions.length === 1 ? "A question" : `${questions.length} questions`);
  const answers: Reply[] = [];
  for (const [index, question] of questions.entries()) {
    const lines = questionLines(question, questions.length > 1 ? `${index + 1}/${questions.length}` : "");
    if (problem && index === 0) lines.unshift({ text: visibleLine(problem), style: "yellow" });
    const answer = (await dialog.show(lines, DECLINE)) && (await askOne(dialog, question));
    if (!answer) return { declined: true };
    answers.push(answer);
  }
  return { answers };
}

const inFull = ({ label, description }: QuestionOption): string => (description ? `${label}: ${description}` : label);
const fitMenu = (options: QuestionOption[]): boolean =>
  options.every((option) => visibleLine(inFull(option)).length <= MAX_MENU_CHARS);

function questionLines({ header = "", question, options = [] }: Question, position: string): Line[] {
  const heading = `${position} ${visibleLine(header)}`.trim();
  const listed = fitMenu(options) ? [] : options.map((option, index) => `${index + 1}. ${inFull(option)}`);
  return [
    { text: "" },
    ...(heading ? [{ text: heading, style: "cyan" } as const] : []),
    ...visibleLines(question).map((text) => ({ text, style: "bold" }) as const),
    ...listed.flatMap(visibleLines).map((text) => ({ text })),
  ];
}

/** Asks one question. Gives `undefined` if the person declines. */
async function askOne(dialog: Dialog, { options = [], multi_select }: Question): Promise<Reply | undefined> {
  if (options.length === 0) {
    const other = await dialog.write("Your answer (Esc declines)");
    return other === undefined ? undefined : reply([], other);
  }
  const fit = fitMenu(options);
  const choices: Choice<QuestionOption | "other">[] = options.map((option, index) => ({
    value: option,
    label: fit ? visibleLine(inFull(option)) : `${index + 1}. ${visibleLine(option.label, 40)}`,
  }));
  choices.push(OTHER);
  let chosen: (QuestionOption | "other")[] | undefined = [];
  for (;;) {
    if (multi_select) chosen = await dialog.chooseSeveral("Choose any (Esc declines)", choices, chosen);
    else {
      const one = await dialog.choose("Choose one", [...choices, { value: undefined, label: DECLINE }]);
      chosen = one && [one];
    }
    if (!chosen) return undefined;
    const other = chosen.includes("other") ? await dialog.write("Your answer (Esc goes back)") : "";
    const labels = chosen.flatMap((option) => (option === "other" ? [] : option.label));
    if (other !== undefined) return reply(labels, other);
  }
}

const reply = (labels: string[], other: string): Reply => ({ selected: [...new Set(labels)], ...(other && { other }) });
