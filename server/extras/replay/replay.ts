import { checkFlag, checkNames, checkOptions, checkString, oneOf } from "../../../base/options.js";
import { type CallError, type Hooks, type Outcome, ToolferryError } from "../../index.js";
import { ConversationTable } from "../conversation-table.js";
import { Playback, type Request } from "./playback.js";
import { type CallLine, type Line, readRecording } from "./recording.js";

/** What {@link replay} takes besides the path. */
export interface ReplayOptions {
  /** Which recorded conversation to replay. It is needed only where the file holds several. */
  conversationId?: string;
  /** A call that the recording cannot answer fails (`error`, the default) or is really run (`live`). */
  onMiss?: "error" | "live";
  /** With `false`, a call gets the first unused outcome for its name and arguments, wherever that is. */
  ordered?: boolean;
  /** Tools that really run, for the state they keep: `tool_search`, `load_skill` and `final_answer` by default. */
  rerun?: readonly string[];
}

/** What {@link replay} returns, to pass as `hooks` or to `server.use`. */
export interface Replay extends Hooks {
  /** The recorded calls that a conversation has not made so far, in order. */
  remaining(conversationId: string): { name: string; args: unknown }[];
}

const MAX_ARGS_SHOWN = 300;

function linesOf(path: string, all: readonly Line[], wanted: string | undefined): Line[] {
  const ids = new Set(all.map((line) => line.conversationId));
  if (wanted === undefined ? ids.size <= 1 : ids.has(wanted))
    return all.filter((line) => (wanted ?? line.conversationId) === line.conversationId);
  const held = JSON.stringify([...ids].slice(0, 20));
  throw new ToolferryError("invalid_recording", `${path} holds the conversations ${held}. Set conversationId to one.`);
}

function outcomeFrom({ callId, name }: Request, recorded: CallLine["outcome"]): Outcome {
  const text = recorded.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  return { ...structuredClone(recorded), callId, name, text, durationMs: 0 } as Outcome;
}

function miss(request: Request, expected: CallLine | undefined, torn: boolean): Outcome {
  const show = ({ name, args }: Request | CallLine): string =>
    `${name} ${JSON.stringify(args).slice(0, MAX_ARGS_SHOWN)}`;
  const end = `It has no more calls${torn ? ": its last line was cut off" : ""}.`;
  const message = `The recording does not have ${show(request)} here. ${expected ? `Next in it is ${show(expected)}.` : end}`;
  const error: CallError = { code: "unavailable", category: "replay_miss", message, retryable: false, ran: "no" };
  return outcomeFrom(request, {
    ok: false,
    error,
    content: [{ type: "text", text: `Error (unavailable): ${message}` }],
  });
}

/**
 * Offers the tools of a file made by `record`, and answers calls with its outcomes, in order, with no client connected.
 * Each conversation replays it from the start, and `conversation.forget()` rewinds it. Add it after the server's own tools.
 *
 * Call ids and the order of keys do not matter, and a miss uses nothing up. Each sub-agent has an order of its own. A
 * server tool is replayed whole, unless it is in `rerun`. Give the server the same extras as when you recorded, but leave
 * out a final answer's `checks`, which cannot see replayed calls. Progress, messages and later changes to a tool's
 * definition are not recorded.
 * @throws ToolferryError with the code `invalid_recording` or `too_large`.
 * @example
 * const server = createToolServer({ hooks: replay("test/fixtures/refund.jsonl") });
 */
export function replay(path: string, options: ReplayOptions = {}): Replay {
  checkOptions("replay", options, {
    conversationId: checkString,
    onMiss: oneOf(["error", "live"]),
    ordered: checkFlag,
    rerun: checkNames,
  });
  const { onMiss = "error", ordered = true } = options;
  const rerun = new Set(options.rerun ?? ["tool_search", "load_skill", "final_answer"]);
  const { lines: all, torn } = readRecording(path);
  const lines = linesOf(path, all, options.conversationId);
  const tools = lines.flatMap((line) => (line.type === "tool" && !rerun.has(line.tool.name) ? [line.tool] : []));
  const calls = lines.flatMap((line) => (line.type === "call" && !rerun.has(line.name) ? [line] : []));
  calls.sort((a, b) => a.seq - b.seq);
  const duplicate = calls.find((line, at) => line.seq === calls[at - 1]?.seq);
  if (duplicate)
    throw new ToolferryError(
      "invalid_recording",
      `${path}: two calls have seq ${duplicate.seq}, so their order is not known.`,
    );
  const playbacks = new ConversationTable(() => new Playback(calls, ordered));

  return {
    name: "replay",
    clientTools: tools,
    aroundCall(request, next) {
      if (rerun.has(request.name)) return next();
      const playback = playbacks.open(request.conversationId, undefined);
      const line = playback.take(request);
      if (line) return outcomeFrom({ ...request, name: line.alias ?? line.name }, line.outcome);
      return onMiss === "live" ? next() : miss(request, playback.candidates(request)[0], torn);
    },
    remaining: (conversationId) =>
      (playbacks.peek(conversationId, undefined)?.left ?? calls)
        .filter((line) => !line.nested)
        .map(({ name, args }) => ({ name, args: structuredClone(args) })),
    forget: playbacks.forget,
    close: playbacks.clear,
  };
}
