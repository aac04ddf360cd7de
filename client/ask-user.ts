import { defineTool } from "../base/define-tool.js";
import {
  type Answer,
  type AskUserArgs,
  type AskUserOutput,
  answerProblem,
  askUserSpec,
  type Question,
} from "../protocol/builtin/ask-user.js";
import type { Tool, ToolContext } from "../protocol/tool.js";
import { ToolError } from "../protocol/tool-error.js";
import { isRecord } from "../protocol/value.js";

// Enough attempts for a person to correct a slip. The limit stops a callback that always gives the same wrong shape.
const MAX_ATTEMPTS = 5;

/** The questions to show. Their text is a model's: show it as text, never as markup. */
export interface AskUserRequest {
  questions: Question[];
  /** Why the last reply was refused, when the same questions are asked again. */
  problem?: string;
}

/** The person's reply: the output of `ask_user`, in which an answer need not repeat its question. */
export type AskUserReply =
  { answers: (Omit<Answer, "question"> & { question?: string })[] } | Exclude<AskUserOutput, { answers: unknown }>;

/**
 * Makes the `ask_user` tool from a function that shows questions to a person. After a reply of the wrong shape, `ask`
 * is called again with `problem` set, five times in all. `context.signal` fires when the question is closed elsewhere.
 * @example
 * const askUser = askUserTool(({ questions }) => ({
 *   answers: questions.map(({ question }) => ({ selected: [], other: prompt(question) ?? "" })),
 * }));
 */
export function askUserTool(
  ask: (request: AskUserRequest, context: ToolContext) => AskUserReply | Promise<AskUserReply>,
): Tool {
  if (typeof ask !== "function") throw new TypeError("askUserTool takes a function that asks the person.");
  return defineTool<AskUserArgs>({
    ...askUserSpec,
    async run(args, context) {
      let problem: string | undefined;
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        context.signal.throwIfAborted();
        // A copy, so that a UI may sort the options or add its own without changing what counts as an answer.
        const questions = structuredClone(args.questions);
        const reply = await ask(problem ? { questions, problem } : { questions }, context);
        const output = withQuestions(reply, args.questions);
        problem = answerProblem(args, output);
        if (!problem) return output;
      }
      throw new ToolError(`No valid answer came in ${MAX_ATTEMPTS} attempts. ${problem}`, {
        category: "invalid_answer",
      });
    },
  });
}

function withQuestions(reply: unknown, questions: Question[]): unknown {
  if (!isRecord(reply) || !Array.isArray(reply.answers)) return reply;
  const answers = reply.answers.map((answer: unknown, index) => {
    if (!isRecord(answer)) return answer;
    const { question = questions[index]?.question, ...rest } = answer;
    return { question, ...rest };
  });
  return { ...reply, answers };
}
