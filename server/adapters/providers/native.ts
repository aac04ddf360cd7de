// What the providers' own shell and editor tools have in common. Each of their calls is dispatched as a call of a built-in
// tool, so policies, approvals and hooks see only the built-in tools' names and arguments.

import { checkFlag, checkKeys } from "../../../base/options.js";
import type { Outcome } from "../../../protocol/outcome.js";
import type { ProviderTool, ToolsOptions } from "./offer.js";

/**
 * Turns on the tools that a provider's models were trained on. One native call may become several dispatched calls, as
 * `onOutcome` and `onProgress` see: each further one has `~` and a suffix after the model's id.
 */
export interface NativeOption {
  /** Offers, or runs, the provider's own shell and editor tools in place of the built-in ones. Pass it to both functions. */
  native: boolean;
}

/** One of a provider's own tools. */
export interface NativeTool<Declared> {
  declared: Declared;
  /** The tools that run its calls, each with an argument by which to tell the built-in tool from a namesake. */
  needs: Record<string, string>;
  /** More tools that it makes needless. */
  alsoReplaces?: string[];
}

/** Takes `native` out of the options that may also hold `others`. */
export function splitNative<Options extends object>(
  owner: string,
  options: Options & Partial<NativeOption>,
  others: readonly string[],
): [native: boolean, rest: Omit<Options, "native">] {
  checkKeys(owner, options, [...others, "native"]);
  const { native, ...rest } = options;
  checkFlag(`${owner}: native`, native);
  return [native === true, rest];
}

export const TOOLS_OPTIONS = ["onWarning"] satisfies (keyof ToolsOptions)[];

/** The native tools whose calls could run, and the conversation's tools that those do not replace. */
export function withNatives<Declared>(
  tools: ProviderTool[],
  natives: NativeTool<Declared>[],
): [declared: Declared[], rest: ProviderTool[]] {
  const has = ([name, argument]: [string, string]) =>
    tools.some((tool) => tool.name === name && argument in tool.schema.properties);
  const usable = natives.filter(({ needs }) => Object.entries(needs).every(has));
  const replaced = usable.flatMap(({ needs, alsoReplaces = [] }) => [...Object.keys(needs), ...alsoReplaces]);
  return [usable.map(({ declared }) => ({ ...declared })), tools.filter(({ name }) => !replaced.includes(name))];
}

/** The outcome of a native call that needs no tool. */
export function answered(id: unknown, name: string, text: string): Outcome {
  return { ...outcomeFields(id, name, text), ok: true, output: text };
}

/** The outcome of a native call that stands for no call of a tool. */
export function malformed(id: unknown, name: string, message: string): Outcome {
  const error = { code: "invalid_arguments", message, retryable: false, ran: "no" } as const;
  return { ...outcomeFields(id, name, `Error (${error.code}): ${message}`), ok: false, error };
}

function outcomeFields(id: unknown, name: string, text: string) {
  return {
    callId: typeof id === "string" ? id : "",
    name,
    durationMs: 0,
    text,
    content: [{ type: "text" as const, text }],
  };
}

export function withNote(outcome: Outcome, note: string): Outcome {
  return { ...outcome, text: `${outcome.text}\n${note}`, content: [...outcome.content, { type: "text", text: note }] };
}

export const NEW_SHELL =
  "[Each command runs in a new shell, in the project's root. A cd or a variable does not carry over.]";

/** A native tool's description is the provider's, and may promise one lasting shell. So a result must say otherwise. */
export function withShellNote(outcome: Outcome, command: unknown): Outcome {
  const setsState = typeof command === "string" && /(^|[;&\n])[ \t]*(cd|pushd|export|source|\.)[ \t]/.test(command);
  return setsState && outcome.ok ? withNote(outcome, NEW_SHELL) : outcome;
}

/** The arguments of `patch` for one file. */
export function envelopeFor(action: "Add" | "Update" | "Delete", path: string, body: string): { patch: string } {
  // The file tools read a quoted name back, and a line break in a bare one would start another line of the patch.
  const name = /\p{Cc}|^\s|\s$/u.test(path) ? JSON.stringify(path) : path;
  return { patch: `*** Begin Patch\n*** ${action} File: ${name}\n${body}\n*** End Patch` };
}
