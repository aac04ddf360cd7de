import type { Outcome } from "../../../protocol/outcome.js";
import { isRecord } from "../../../protocol/value.js";
import type { BatchCall } from "../../batch.js";
import { answered, envelopeFor, malformed, type NativeTool, NEW_SHELL, withNote, withShellNote } from "./native.js";
import { CUT_OFF, callOf, type TurnCall } from "./turn.js";

/** One of Anthropic's own tools, which has no schema in the request. */
export type AnthropicNativeTool =
  { type: "bash_20250124"; name: "bash" } | { type: "text_editor_20250728"; name: "str_replace_based_edit_tool" };

const EDITOR = "str_replace_based_edit_tool";

export const NATIVE_TOOLS: NativeTool<AnthropicNativeTool>[] = [
  { declared: { type: "bash_20250124", name: "bash" }, needs: { bash: "command" } },
  {
    declared: { type: "text_editor_20250728", name: EDITOR },
    needs: { read: "offset", write: "content", edit: "old_string" },
  },
];

type Run = (calls: TurnCall[]) => Promise<Outcome[]>;

/** Runs a message's calls, with each of the native ones as the built-in tool's call that it stands for. */
export async function runWithNatives(given: BatchCall[], run: Run): Promise<Outcome[]> {
  const outcomes = await run(given.map(translated));
  const finished: Outcome[] = [];
  for (const [index, outcome] of outcomes.entries())
    finished.push(await finish(given[index] as BatchCall, outcome, run));
  return finished;
}

function translated(call: BatchCall): TurnCall {
  const { id, name, args } = call;
  if (name === "bash" && isRecord(args)) {
    const { restart, ...rest } = args;
    return restart && !rest.command ? answered(id, name, NEW_SHELL) : callOf(id, name, rest);
  }
  if (name !== EDITOR) return call;
  const made = args === CUT_OFF ? (["edit", CUT_OFF] as const) : editorCall(isRecord(args) ? args : {});
  return typeof made === "string" ? malformed(id, name, made) : callOf(id, made[0], made[1]);
}

/** The tool and arguments that a command of the editor stands for, or what is wrong with it. */
function editorCall(input: Record<string, unknown>): [name: string, args: object] | string {
  const { command, path, file_text, old_str, new_str, insert_line, view_range } = input;
  if (typeof path !== "string" || path === "") return "path must be a file's path.";
  switch (command) {
    case "view": {
      if (view_range === undefined || view_range === null) return ["read", { path }];
      const [first, last] = Array.isArray(view_range) && view_range.length === 2 ? view_range.map(integer) : [];
      if (first === undefined || last === undefined || first < 0 || (last !== -1 && last < Math.max(first, 1))) {
        return "view_range must be [first line, last line], counted from 1. The last may be -1.";
      }
      return ["read", { path, offset: first, ...(last !== -1 && { limit: last - Math.max(first, 1) + 1 }) }];
    }
    case "create":
      return typeof file_text === "string" ? ["write", { path, content: file_text }] : "create needs file_text.";
    case "str_replace":
      if (typeof old_str !== "string") return "str_replace needs old_str.";
      return ["edit", { path, old_string: old_str, new_string: new_str ?? "" }];
    case "insert": {
      // Earlier versions of the tool had the text in `new_str`, and models still put it there.
      const [after = -1, text] = [integer(insert_line), input.insert_text ?? new_str];
      if (after < 0 || typeof text !== "string") return "insert needs insert_text, and an insert_line of 0 or more.";
      const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
      const header = `@@ -${after},0 +${after + 1},${lines.length} @@`;
      return ["patch", envelopeFor("Update", path, [header, ...lines.map((line) => `+${line}`)].join("\n"))];
    }
    default:
      return "command must be view, create, str_replace or insert.";
  }
}

function integer(value: unknown): number | undefined {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return Number.isSafeInteger(number) ? (number as number) : undefined;
}

async function finish({ name, args }: BatchCall, outcome: Outcome, run: Run): Promise<Outcome> {
  if (!isRecord(args)) return outcome;
  if (name === "bash") return withShellNote(outcome, args.command);
  if (name !== EDITOR || outcome.ok) return outcome;
  const { code, category } = outcome.error;
  if (args.command === "insert" && (code === "unknown_tool" || category === "rule")) {
    return withNote(outcome, "[insert runs as the patch tool. str_replace does not.]");
  }
  if (args.command !== "view" || category !== "not_a_file") return outcome;
  // `view` also lists a folder, and only the client can tell that a path is one.
  const [listed] = await run([callOf(`${outcome.callId}~list`, "list", { path: args.path })]);
  return listed?.ok ? { ...listed, callId: outcome.callId } : outcome;
}
