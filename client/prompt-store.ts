import { readAnswer } from "../base/approval.js";
import { Emitter } from "../base/emitter.js";
import type { ApprovalAnswer, ApprovalRequest, Approve } from "../protocol/approval.js";
import type { Tool, ToolContext } from "../protocol/tool.js";
import { type AskUserReply, type AskUserRequest, askUserTool } from "./ask-user.js";

/** An approval that waits for the person. */
export interface ApprovalPrompt {
  /** Stays the same while the prompt is open, so it can be a React `key`. */
  readonly id: string;
  readonly kind: "approval";
  readonly conversationId: string;
  readonly callId: string;
  readonly request: ApprovalRequest;
  /**
   * Answers and closes the prompt. Returns false, and does nothing, if it has closed already.
   * @throws TypeError for an answer of the wrong shape. The prompt stays open.
   */
  answer(reply: ApprovalAnswer): boolean;
}

/** Questions of `ask_user` that wait for the person. */
export interface QuestionPrompt extends Omit<ApprovalPrompt, "kind" | "request" | "answer"> {
  readonly kind: "question";
  readonly request: AskUserRequest;
  /** Answers and closes the prompt. After a reply that does not fit, it opens again under its id, with `request.problem`. */
  answer(reply: AskUserReply): boolean;
}

/** Something that the person is being asked. */
export type Prompt = ApprovalPrompt | QuestionPrompt;

/** The open prompts, as a store that any UI can render. Its functions work when destructured. */
export interface PromptStore {
  /** For the `approve` option. */
  approve: Approve;
  /** The `ask_user` tool. */
  askUser: Tool;
  /** Calls `onChange` whenever a prompt opens or closes, until the function that this returns is called. */
  subscribe(onChange: () => void): () => void;
  /** The open prompts, oldest first. It is the same array until one opens or closes. */
  getSnapshot(): readonly Prompt[];
}

/**
 * Holds approvals and questions until they are answered, cancelled or answered elsewhere, whether or not a UI shows them.
 * @example
 * const prompts = promptStore();
 * await client.listen("c1", { tools: [prompts.askUser], approve: prompts.approve });
 * const open = useSyncExternalStore(prompts.subscribe, prompts.getSnapshot);
 */
export function promptStore(): PromptStore {
  const events = new Emitter<{ change: undefined }>({ change: true });
  const questionIds = new WeakMap<ToolContext, string>();
  let open: readonly Prompt[] = [];
  let made = 0;
  const nextId = (): string => `prompt_${++made}`;

  const show = (prompts: readonly Prompt[]): void => {
    open = prompts;
    events.emit("change", undefined);
  };

  function ask<Reply>(signal: AbortSignal, make: (answer: (reply: Reply) => boolean) => Prompt): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const close = (): boolean => {
        if (!open.includes(prompt)) return false;
        signal.removeEventListener("abort", abort);
        show(open.filter((other) => other !== prompt));
        return true;
      };
      const abort = (): void => void (close() && reject(signal.reason));
      const prompt = make((reply) => {
        if (open.includes(prompt)) resolve(reply);
        return close();
      });
      signal.addEventListener("abort", abort);
      show([...open, prompt]);
    });
  }

  return {
    approve: (request, { signal }) =>
      ask<ApprovalAnswer>(signal, (answer) => ({
        id: nextId(),
        kind: "approval",
        conversationId: request.conversationId,
        callId: request.callId,
        request,
        answer(reply) {
          if (readAnswer(reply)) return answer(reply);
          throw new TypeError('An approval\'s answer is true, false, or { decision: "allow" | "deny", ... }.');
        },
      })),
    askUser: askUserTool((request, context) => {
      const id = questionIds.get(context) ?? nextId();
      questionIds.set(context, id);
      const { conversationId, callId, signal } = context;
      return ask<AskUserReply>(signal, (answer) => ({ id, kind: "question", conversationId, callId, request, answer }));
    }),
    subscribe: (onChange) => events.on("change", () => onChange()),
    getSnapshot: () => open,
  };
}
