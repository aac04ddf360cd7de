import { LRUCache } from "lru-cache";
import { checkFunction, checkKeys, checkList, isText } from "../../base/options.js";
import { type Conversation, defineTool, type Hooks, type ToolDefinition, ToolError } from "../index.js";
import { type Check, WorkLog } from "./work-log.js";

/** What {@link finalAnswer} takes. */
export interface FinalAnswerOptions<Answer> {
  /** The answer's shape: a zod object, from which its type is inferred, or plain JSON Schema. */
  input: NonNullable<ToolDefinition<Answer>["input"]>;
  /** `final_answer` by default. */
  name?: string;
  /** What the model is told of the tool. The default names the checks. */
  description?: string;
  /**
   * An answer is refused unless the latest run of each of these exited 0, with no write since.
   * A string is a command, which `bash` must run exactly as it is written.
   */
  checks?: readonly (string | Check)[];
}

/** A conversation, or one of its sub-agents. */
type Agent = Pick<Conversation, "id" | "childId">;

/** What to pass to `server.use`, with methods to read the answers that the tool has accepted. */
export interface FinalAnswer<Answer> extends Hooks {
  /** The latest answer accepted from this conversation or sub-agent. */
  answer(agent: Agent): Answer | undefined;
  /** Returns the latest answer and drops it, so that the agent's next task starts without an answer. */
  take(agent: Agent): Answer | undefined;
}

const OPTION_KEYS = ["input", "name", "description", "checks"];
const CHECK_KEYS = ["name", "tool", "when"];
const MAX_ANSWERS = 10_000;
/** The size of all kept answers together, as JSON. */
const MAX_CHARS = 64_000_000;

/**
 * A tool by which a model hands in its result. An answer that is refused leaves the earlier one standing.
 * @example
 * const final = finalAnswer({ input: z.object({ summary: z.string() }), checks: ["npm test"] });
 * server.use(final);
 * while (!final.answer(conversation)) await runOneTurn(conversation);
 */
export function finalAnswer<Answer = Record<string, unknown>>(
  options: FinalAnswerOptions<Answer>,
): FinalAnswer<Answer> {
  checkKeys("finalAnswer", options, OPTION_KEYS);
  const { input, name = "final_answer", checks: given = [] } = options;
  if (!input) throw new TypeError("finalAnswer: input must be the schema of the answer.");
  checkList("finalAnswer: checks", given);
  const checks = given.map(readCheck);
  const log = checks.length > 0 ? new WorkLog(checks) : undefined;
  const answers = new Answers<Answer>();
  const tool = defineTool<Answer>({
    name,
    description: options.description ?? describe(checks),
    input,
    // The tool changes nothing of the user's, so it needs no approval and stays on offer in plan mode.
    effect: "read",
    // The same answer may be refused now and accepted later, so the loop guard must ignore repeats.
    poller: true,
    // A read tool with a `prepare` runs alone in its batch, so it runs after the checks before it and before any later
    // call.
    prepare: () => ({}),
    run(answer, { conversation }) {
      const problems = log?.problems(conversation.id) ?? [];
      if (problems.length === 0) {
        answers.set(conversation, answer);
        return "The answer is accepted.";
      }
      const advice = "Finish your changes, get each check to pass, and then answer again.";
      const earlier = answers.get(conversation) === undefined ? "" : " Your earlier answer stands.";
      const message = `The answer is refused. ${problems.join(" ")} ${advice}${earlier}`;
      throw new ToolError(message, { code: "denied", category: "unverified" });
    },
  });
  return {
    name,
    tools: [tool],
    ...log?.callbacks,
    answer: (agent) => answers.get(agent),
    take: (agent) => answers.take(agent),
    forget(conversationId) {
      answers.forget(conversationId);
      log?.forget(conversationId);
    },
    close() {
      answers.forget();
      log?.clear();
    },
  };
}

function describe(checks: readonly Check[]): string {
  const purpose = "Hand in your final answer when the task is done. To correct it, call this again.";
  if (checks.length === 0) return purpose;
  const names = checks.map((check) => JSON.stringify(check.name)).join(", ");
  return `${purpose} It is refused unless each of these checks has exited 0 since your last change: ${names}. Run each in a call of its own, exactly as named, with nothing added.`;
}

function readCheck(check: string | Check, index: number): Check {
  const owner = `finalAnswer: checks[${index}]`;
  if (typeof check === "string") {
    const name = check.trim();
    if (name === "") throw new TypeError(`${owner} is an empty command.`);
    // A run does not count if it sets variables or starts in another folder, which can make a command do anything, or is
    // in the background, with no exit code yet.
    const when: Check["when"] = ({ command, env, cwd, background }) =>
      typeof command === "string" &&
      command.trim() === name &&
      Object.keys(env ?? {}).length === 0 &&
      (!cwd || cwd === "." || cwd === "./") &&
      !background;
    return { name, tool: "bash", when };
  }
  checkKeys(owner, check, CHECK_KEYS);
  if (!isText(check.name) || !isText(check.tool)) throw new TypeError(`${owner} needs a name and a tool.`);
  checkFunction(`${owner}.when`, check.when);
  return { ...check };
}

/** The latest answer of each agent. The oldest answers are dropped when there are too many, or they are too large. */
class Answers<Answer> {
  readonly #held = new LRUCache<string, { conversationId: string; answer: Answer }>({
    max: MAX_ANSWERS,
    maxSize: MAX_CHARS,
  });

  get(agent: Agent): Answer | undefined {
    return this.#held.peek(keyOf(agent))?.answer;
  }

  take(agent: Agent): Answer | undefined {
    const answer = this.get(agent);
    this.#held.delete(keyOf(agent));
    return answer;
  }

  set(agent: Agent, answer: Answer): void {
    // A schema may have converted a field to a bigint.
    const chars = JSON.stringify([answer], (_, value) => (typeof value === "bigint" ? `${value}` : value)).length;
    // The cache would silently refuse a larger size, and an accepted answer must be kept.
    this.#held.set(keyOf(agent), { conversationId: agent.id, answer }, { size: Math.min(chars, MAX_CHARS) });
  }

  /** Drops the answers of one conversation and its sub-agents, or without an id all answers. */
  forget(conversationId?: string): void {
    for (const [key, held] of [...this.#held]) {
      if (conversationId === undefined || held.conversationId === conversationId) this.#held.delete(key);
    }
  }
}

function keyOf(agent: Agent): string {
  if (typeof agent?.id !== "string") throw new TypeError("An answer is looked up by its conversation's handle.");
  return JSON.stringify([agent.id, agent.childId]);
}
