import { type ApprovalAnswer, type ApprovalRequest, MAX_CHANGES_CHARS } from "../protocol/approval.js";
import type { WireLimits } from "../protocol/limits.js";
import type { CommandPart, Effect, FileChange, Preparation, ToolSpec } from "../protocol/tool.js";
import { ToolError } from "../protocol/tool-error.js";
import { EFFECTS, worstEffect } from "../protocol/trust.js";
import { isRecord } from "../protocol/value.js";
import type { GrantOffer } from "./grants.js";
import { canonical, toValue } from "./values.js";

export type Decision = Exclude<ApprovalAnswer, boolean>;

/** A preparation whose effect is always set. */
export type Prepared = Preparation & { effect: Effect };

const ANSWER_KEYS = { allow: ["decision", "scope", "args", "allEdits"], deny: ["decision", "feedback"] };

/**
 * The decision in an answer, or `undefined` if the answer is malformed. An unknown key is malformed: it may be a
 * misspelt `args`.
 */
export function readAnswer(answer: unknown): Decision | undefined {
  if (typeof answer === "boolean") return { decision: answer ? "allow" : "deny" };
  if (!isRecord(answer)) return undefined;
  const given = Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== undefined && value !== null));
  const { decision, scope = "once", args = {}, feedback = "", allEdits = false } = given;
  if (decision !== "allow" && decision !== "deny") return undefined;
  if (Object.keys(given).some((key) => !ANSWER_KEYS[decision].includes(key))) return undefined;
  const valid = (scope === "once" || scope === "conversation") && isRecord(args) && typeof feedback === "string";
  // Without the scope, it is not clear whether one edit or all were allowed.
  const clear = allEdits === false || (allEdits === true && scope === "conversation");
  return valid && clear ? (given as Decision) : undefined;
}

/**
 * Reads what a tool's `prepare` returned, dropping fields of the wrong type. An unknown effect counts as destructive.
 */
export function readPreparation(given: unknown, usual: Effect): Prepared {
  const fields = isRecord(given) ? given : {};
  const { effect = usual } = fields;
  const prepared: Prepared = { effect: readEffect(effect) };
  for (const key of ["summary", "preview", "digest", "caution", "kind", "command"] as const) {
    const text = fields[key];
    if (typeof text === "string" && text !== "") prepared[key] = text;
  }
  if (fields.caution === true) prepared.caution = "The tool asks for care.";
  if (Array.isArray(fields.parts)) prepared.parts = fields.parts.map(readPart);
  if (fields.editsFiles === true) prepared.editsFiles = true;
  if (fields.unsandboxed === true) {
    prepared.unsandboxed = true;
    prepared.caution ??= "It runs outside the sandbox.";
  }
  const changes = readChanges(fields.changes);
  if (changes) prepared.changes = changes;
  return prepared;
}

/** All of the changes or none, since a person would take some of them for all. */
function readChanges(given: unknown): FileChange[] | undefined {
  if (!Array.isArray(given) || given.length === 0) return undefined;
  const isText = (text: unknown): text is string | null => text === null || typeof text === "string";
  const changes: FileChange[] = [];
  let room = MAX_CHANGES_CHARS;
  for (const change of given) {
    const { path, oldText, newText } = isRecord(change) ? change : ({} as Record<string, unknown>);
    if (typeof path !== "string" || !path || !isText(oldText) || !isText(newText)) return undefined;
    room -= path.length + (oldText?.length ?? 0) + (newText?.length ?? 0);
    if (room < 0) return undefined;
    changes.push({ path, oldText, newText });
  }
  return changes;
}

/** A preparation or a request without its `changes`, if those would make it too large to send. */
export function sendable<Shown extends { changes?: FileChange[] }>(shown: Shown, limits: WireLimits): Shown {
  try {
    if (shown.changes) toValue(shown, limits);
    return shown;
  } catch {
    const { changes: _changes, ...rest } = shown;
    return rest as Shown;
  }
}

const isWord = (word: unknown): word is string | null => word === null || typeof word === "string";

/** A malformed part could be anything. */
function readPart(given: unknown, index: number): CommandPart {
  const { words, effect, kind, editsFiles, startedBy } = isRecord(given) ? given : {};
  return {
    words: Array.isArray(words) && words.every(isWord) ? words : [null],
    effect: readEffect(effect),
    ...(typeof kind === "string" && kind !== "" && { kind }),
    ...(editsFiles === true && { editsFiles }),
    ...(typeof startedBy === "number" && startedBy < index && { startedBy }),
  };
}

const readEffect = (given: unknown): Effect => EFFECTS.find((known) => known === given) ?? "destructive";

/** Throws a conflict if a call's digest has changed, or its effect has become worse, since the call was approved. */
export function checkUnchanged(
  { digest, effect = "destructive" }: Pick<Preparation, "digest" | "effect">,
  now: Prepared,
): void {
  if ((digest === undefined || digest === now.digest) && worstEffect(effect, now.effect) === effect) return;
  const message =
    "Conflict: what this call would change is no longer as it was when the call was approved. Nothing was changed. Look at it again first.";
  throw new ToolError(message, { category: "conflict" });
}

const MAX_SUMMARY_CHARS = 200;

export function approvalRequest(
  call: { conversationId: string; callId: string; args: unknown },
  { name }: Pick<ToolSpec, "name">,
  prepared: Prepared,
  offer: GrantOffer,
  reason?: string,
): ApprovalRequest {
  const { conversationId, callId, args } = call;
  const { effect, preview, changes, caution } = prepared;
  const text = prepared.summary ?? `${name} ${canonical(args, (bytes) => `${bytes.length} bytes`)}`;
  const whole = text.replace(/\s+/g, (blanks) => (/[\r\n]/.test(blanks) ? " " : blanks));
  const summary = whole.length > MAX_SUMMARY_CHARS ? `${whole.slice(0, MAX_SUMMARY_CHARS - 1)}…`.toWellFormed() : whole;
  const request: ApprovalRequest = {
    conversationId,
    callId,
    name,
    args,
    effect,
    summary,
    covers: offer.covers,
  };
  const why = [reason, caution].filter(Boolean).join(" ");
  if (offer.allEdits) request.offersAllEdits = true;
  if (preview) request.preview = preview;
  if (changes) request.changes = changes;
  if (why) request.reason = why;
  return request;
}

/**
 * By the `category` of a `denied` call: what the model is told. It must be able to tell "refused" from "nobody was
 * asked".
 */
export const DENIALS = {
  refused: (feedback?: string) =>
    `A person refused this call.${feedback ? ` They said: ${feedback}` : " Do not try it again unless they ask."}`,
  no_approver: () => "This call needs a person's approval, and no person is there to ask.",
  approver_failed: () => "This call needs a person's approval, and asking for it failed. Nobody has refused it.",
};
