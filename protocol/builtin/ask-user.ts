import type { ToolSpec } from "../tool.js";
import { isRecord } from "../value.js";

const MAX_QUESTIONS = 10;
const MAX_OPTIONS = 20;
const MAX_TEXT_LENGTH = 100_000;

/** One thing that a person can choose. */
export interface QuestionOption {
  label: string;
  description?: string;
}

/** A question for a person. Without options it asks for free text; with them, free text is still an answer. */
export interface Question {
  question: string;
  /** A few words for a tab or a heading. */
  header?: string;
  options?: QuestionOption[];
  /** Whether several options may be chosen. */
  multi_select?: boolean;
}

/** The arguments of `ask_user`. */
export interface AskUserArgs {
  questions: Question[];
}

/** The answer to one question. With nothing selected and no `other`, the person left it empty. */
export interface Answer {
  /** The text of the question. */
  question: string;
  /** The labels of the chosen options. */
  selected: string[];
  /** The person's own words. */
  other?: string;
}

/** The output of `ask_user`: one answer for each question, in order, or a refusal to answer. */
export type AskUserOutput = { answers: Answer[] } | { declined: true; reason?: string };

/** `ask_user` as it is advertised, ready for a server's `clientTools`. */
export const askUserSpec: ToolSpec = {
  name: "ask_user",
  description: `Ask the user one or more questions and wait for the answers. Use it for a decision or a fact that only they can give, and that changes what you do next. Do not ask what you can find out with another tool, or for leave to call one.

- Put related questions in one call. Each must make sense by itself.
- Give options when you can name the likely answers, with the one you recommend first. Leave them out to ask for free text.
- The user can always answer in their own words, so do not add an "Other" option.
- Never ask for a password or a key.

The result is { answers: [{ question, selected, other }] }, in the order asked: selected holds the chosen labels and other the user's own words. An answer with neither was left empty. If the result is { declined: true }, the user chose not to answer: do not ask the same again, and do not take it as agreement.`,
  inputSchema: {
    type: "object",
    properties: {
      questions: {
        type: "array",
        minItems: 1,
        maxItems: MAX_QUESTIONS,
        items: {
          type: "object",
          properties: {
            question: { type: "string", minLength: 1, maxLength: 10_000, description: "The whole question." },
            header: { type: "string", maxLength: 100, description: 'A word or two for a heading, such as "Database".' },
            options: {
              type: "array",
              maxItems: MAX_OPTIONS,
              uniqueItems: true,
              description: "The choices, usually two to four, each with a different label.",
              items: {
                type: "object",
                properties: {
                  label: { type: "string", minLength: 1, maxLength: 500, description: "The choice, in a few words." },
                  description: { type: "string", maxLength: 2000, description: "What follows from choosing it." },
                },
                required: ["label"],
                additionalProperties: false,
              },
            },
            multi_select: { type: "boolean", description: "Let the user choose several options." },
          },
          required: ["question"],
          additionalProperties: false,
        },
      },
    },
    required: ["questions"],
    additionalProperties: false,
  },
  effect: "read",
  interactive: true,
  coerceArgs: true,
};

/**
 * Why `output` is not a valid reply to the `ask_user` call with these arguments, or `undefined` if it is one.
 * Both may be any data. The reason names the faulty field and never quotes the reply, so it can be logged.
 */
export function answerProblem(args: unknown, output: unknown): string | undefined {
  if (!isRecord(output) || (output.answers === undefined) === (output.declined === undefined)) {
    return "The reply must be either { answers: [...] } or { declined: true }.";
  }
  if (output.declined !== undefined) {
    if (output.declined !== true) return "declined must be true, or left out.";
    return strayField("The reply", output, ["declined", "reason"]) ?? textProblem("reason", output.reason);
  }
  const questions = isRecord(args) ? args.questions : undefined;
  if (!Array.isArray(questions) || !questions.every(isRecord)) return "The call has no list of questions to answer.";
  const { answers } = output;
  if (!Array.isArray(answers) || answers.length !== questions.length) {
    return `answers must be a list of ${questions.length}: one for each question, in order.`;
  }
  for (const [index, question] of questions.entries()) {
    const problem = oneAnswerProblem(`answers[${index}]`, question, answers[index]);
    if (problem) return problem;
  }
  return strayField("The reply", output, ["answers"]);
}

function oneAnswerProblem(at: string, asked: Record<string, unknown>, answer: unknown): string | undefined {
  if (!isRecord(answer)) return `${at} must be an object: { question, selected, other? }.`;
  const problem = strayField(at, answer, ["question", "selected", "other"]) ?? textProblem(`${at}.other`, answer.other);
  if (problem) return problem;
  if (answer.question !== asked.question) return `${at}.question must be the text of the question at that position.`;

  const { selected } = answer;
  if (!Array.isArray(selected)) return `${at}.selected must be a list of labels, empty if none was chosen.`;
  const options = Array.isArray(asked.options) ? asked.options.filter(isRecord) : [];
  const offered = new Set(options.map((option) => option.label));
  const chosen = new Set<string>();
  for (const [index, label] of selected.entries()) {
    if (typeof label !== "string" || !offered.has(label)) {
      return `${at}.selected[${index}] is not the label of an option. Free text goes in other.`;
    }
    if (chosen.has(label)) return `${at}.selected has the same label twice.`;
    chosen.add(label);
  }
  if (asked.multi_select !== true && chosen.size + (answer.other ? 1 : 0) > 1) {
    return `${at} is for a single choice: give one label in selected, or text in other.`;
  }
  return undefined;
}

function strayField(at: string, value: Record<string, unknown>, fields: string[]): string | undefined {
  const clean = Object.keys(value).every((key) => fields.includes(key) || value[key] === undefined);
  return clean ? undefined : `${at} may have only these fields: ${fields.join(", ")}.`;
}

function textProblem(at: string, text: unknown): string | undefined {
  if (text === undefined || (typeof text === "string" && text.length <= MAX_TEXT_LENGTH)) return undefined;
  return `${at} must be a string of at most ${MAX_TEXT_LENGTH} characters, or left out.`;
}
