import type { ApprovalAnswer, ApprovalRequest } from "../protocol/approval.js";
import type { Effect, Preparation, ToolSpec } from "../protocol/tool.js";
import { ToolError } from "../protocol/tool-error.js";
import { EFFECTS } from "../protocol/tool-schema.js";
import { worstEffect } from "../protocol/trust.js";
import { isRecord } from "../protocol/value.js";
import { canonical } from "./values.js";

export type Decision = Exclude<ApprovalAnswer, boolean>;

/** A preparation with its effect settled. */
export type Prepared = Preparation & { effect: Effect };

const ANSWER_KEYS = { allow: ["decision", "scope", "args"], deny: ["decision", "feedback"] };

/** The decision in an answer, or nothing if it is malformed. A stray key counts: it may be a misspelt `args`. */
export function readAnswer(answer: unknown): Decision | undefined {
  if (typeof answer === "boolean") return { decision: answer ? "allow" : "deny" };
  if (!isRecord(answer)) return undefined;
  const given = Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== undefined && value !== null));
  const { decision, scope = "once", args = {}, feedback = "" } = given;
  if (decision !== "allow" && decision !== "deny") return undefined;
  if (Object.keys(given).some((key) => !ANSWER_KEYS[decision].includes(key))) return undefined;
  const valid = (scope === "once" || scope === "conversation") && isRecord(args) && typeof feedback === "string";
  return valid ? (given as Decision) : undefined;
}

/** What a tool's `prepare` gave, keeping only what is of the right type. An effect that is not known is the worst. */
export function readPreparation(given: unknown, usual: Effect): Prepared {
  const fields = isRecord(given) ? given : {};
  const { effect = usual } = fields;
  const prepared: Prepared = { effect: EFFECTS.find((known) => known === effect) ?? "destructive" };
  for (const key of ["summary", "preview", "digest", "caution", "kind"] as const) {
    const text = fields[key];
    if (typeof text === "string" && text !== "") prepared[key] = text;
  }
  return prepared;
}

const isExact = ({ effect, caution }: Prepared): boolean => effect === "destructive" || Boolean(caution);

/** Whether a yes makes a standing grant. Arguments that the person has just edited away are never granted. */
export function makesGrant({ scope, args }: { scope?: string; args?: unknown }, shown: Prepared): boolean {
  return scope === "conversation" && (args === undefined || !isExact(shown));
}

/**
 * What a standing grant for this call would cover: other calls of its tool and kind, or, for one that is destructive
 * or came with a caution, only the very same call.
 */
export function grantFor(name: string, args: unknown, prepared: Prepared): { key: string; covers: string } {
  const { effect, kind } = prepared;
  if (isExact(prepared)) {
    return { key: canonical([name, effect, "args", args]), covers: `"${name}" with exactly these arguments` };
  }
  const covers = `calls of "${name}"${kind ? ` (${kind})` : ""} that are not destructive`;
  return { key: canonical([name, effect, "kind", kind ?? null]), covers };
}

/** Throws unless a call would still do what was decided on, and nothing worse. */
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
  reason?: string,
): ApprovalRequest {
  const { conversationId, callId, args } = call;
  const { effect, preview, caution } = prepared;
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
    covers: grantFor(name, args, prepared).covers,
  };
  const why = [reason, caution].filter(Boolean).join(" ");
  if (preview) request.preview = preview;
  if (why) request.reason = why;
  return request;
}

/** The `category` of a `denied` call, and what the model is told. A refusal and an absence must read differently. */
export const DENIALS = {
  refused: (feedback?: string) =>
    `A person refused this call.${feedback ? ` They said: ${feedback}` : " Do not try it again unless they ask."}`,
  no_approver: () => "This call needs a person's approval, and no person is there to ask.",
  approver_failed: () => "This call needs a person's approval, and asking for it failed. Nobody has refused it.",
};
