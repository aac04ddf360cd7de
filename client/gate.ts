import {
  approvalRequest,
  checkUnchanged,
  DENIALS,
  type Decision,
  type Prepared,
  readAnswer,
  readPreparation,
  sendable,
} from "../base/approval.js";
import { chosenGrants, makesGrant, wholeOffer } from "../base/grants.js";
import { checkInput } from "../base/input/index.js";
import { toValue } from "../base/values.js";
import { type ApprovalRequest, type Approve, NEEDS_APPROVAL, NEEDS_DECISION } from "../protocol/approval.js";
import type { Effect, Preparation, Tool } from "../protocol/tool.js";
import { isToolError, ToolError } from "../protocol/tool-error.js";
import { planRefusal, worstEffect } from "../protocol/trust.js";
import { isRecord } from "../protocol/value.js";
import type { OpenCall } from "./open-call.js";
import { NAMED_FILES, ON_DENIED, supportOf } from "./rule-support.js";
import type { Ruling } from "./ruled-call.js";
import type { Host } from "./run-call.js";

/** A call's arguments as they were sent, and as the tool's schema converted them. */
export interface Input {
  raw: unknown;
  args: unknown;
}

/** The arguments that a call may run with, and the preview that its approver was shown. */
export interface Authorized {
  args: unknown;
  prepared?: Preparation;
}

const unruled = (prepared: Prepared): Ruling => ({ prepared, left: prepared });

const denied = (category: string, message: string, output?: unknown): ToolError =>
  new ToolError(message, { code: "denied", category, output });

/** In a browser the matcher is a chunk of its own, whose download can fail. No call runs without its rules. */
function rulesUnavailable(cause: unknown): never {
  const message = "The client could not load the code that applies its rules, so the call was not run.";
  throw new ToolError(message, { code: "unavailable", ran: "no", cause });
}

/**
 * Applies the listener's own trust rules to one call, asking the person if needed. A refusal is thrown as a
 * `ToolError`.
 */
export class Gate {
  constructor(
    private readonly call: OpenCall,
    private readonly host: Host,
    private readonly tool: Tool,
  ) {}

  /** Answers the server's request for a preview: what the call would do, and whether this client would ask a person. */
  async describe(input: Input): Promise<Prepared & { asks: boolean }> {
    return this.#describe(input, await this.#prepare(input));
  }

  #describe(input: Input, ruling: Ruling): Prepared & { asks: boolean } {
    const { prepared } = ruling;
    const asks = this.#verdict(input, ruling) === "ask" && !this.host.rules.acceptsRemote;
    if (asks && !this.host.rules.approve) throw this.#nobodyToAsk(input);
    return sendable({ ...prepared, asks }, this.call.channel.limits);
  }

  /** Resolves when the call may run. */
  async authorize(input: Input): Promise<Authorized> {
    const { terms = {} } = this.call.forward;
    const { rules } = this.host;
    const ruling = await this.#prepare(input);
    const { prepared } = ruling;
    if (terms.provisional) this.#confirm(input, ruling, terms.effect ?? "read");
    // The preview that the server's decision or approval was based on must still match what the call would do.
    checkUnchanged(terms, prepared);
    // Only its digest shows that an approval was given for leaving the sandbox, and not for the confined command.
    const approved = terms.approved && (!prepared.unsandboxed || terms.digest === prepared.digest);
    const ownRulesAsk = this.#verdict(input, ruling) === "ask" && !(rules.acceptsRemote && approved);
    if (!ownRulesAsk && terms.mustAsk === undefined) {
      // The digest is checked only if the server sent one. With no approver, it would make two edits of one file
      // conflict for no reason.
      return { args: input.args, prepared: { ...prepared, digest: terms.digest } };
    }
    if (rules.acceptsRemote && terms.mustAsk === undefined)
      throw denied(NEEDS_APPROVAL, DENIALS.no_approver(), sendable(prepared, this.call.channel.limits));
    return this.#ask(input, ruling, terms.mustAsk);
  }

  /** The server has not seen this call's effect, and allows it only up to `most`. Anything more is handed back. */
  #confirm(input: Input, ruling: Ruling, most: Effect): void {
    const { prepared } = ruling;
    if (prepared.caution || worstEffect(prepared.effect, most) !== most) {
      throw denied(NEEDS_DECISION, "The server must decide on this call first.", this.#describe(input, ruling));
    }
    this.call.confirm(prepared.effect);
  }

  async #ask(given: Input, ruling: Ruling, reason: string | undefined): Promise<Authorized> {
    const shown = ruling.prepared;
    const { call, tool } = this;
    const { rules } = this.host;
    if (!rules.approve) throw this.#nobodyToAsk(given);
    await call.report({ state: "waiting" });
    const raw = toValue(given.raw, call.channel.limits);
    // An answer that also counts for the server may make grants there that this listener holds already.
    const lacking = reason === undefined ? rules.offerFor(tool, given.raw, ruling.left) : undefined;
    const offer = lacking ?? wholeOffer({ name: tool.name, args: given.raw, prepared: shown });
    const decision = await askPerson(
      call,
      rules.approve,
      approvalRequest({ ...call.forward, args: raw }, tool, shown, offer, reason),
    );
    if (decision.decision === "deny") throw denied("refused", DENIALS.refused(decision.feedback));

    const input = decision.args ? await this.#edited(decision.args) : given;
    const reviewed = decision.args ? await this.#prepare(input) : ruling;
    const approved = reviewed.prepared;
    this.#verdict(input, reviewed);
    // A grant covers the call as the person first saw it, never the arguments that they edited it into.
    const scope = makesGrant(decision, shown) ? decision.scope : undefined;
    const { allEdits } = decision;
    if (scope) rules.grant(chosenGrants(offer, allEdits));
    const { effect, caution, parts } = approved;
    await call.report({ state: "approved", args: decision.args && input.raw, scope, allEdits, effect, caution, parts });
    checkNotStopped(call);
    // The person may have taken an hour, and the files and the trust mode may have changed meanwhile.
    const now = await this.#prepare(input).catch((thrown) => {
      if (approved.digest === undefined || (isToolError(thrown) && thrown.details.code === "denied")) throw thrown;
      return unruled({ effect: approved.effect });
    });
    checkUnchanged(approved, now.prepared);
    this.#verdict(input, now);
    return { args: input.args, prepared: approved };
  }

  async #edited(args: unknown): Promise<Input> {
    const refuse = (why: string): ToolError =>
      new ToolError(`A person changed the arguments, and theirs are not valid. ${why}`, { code: "invalid_arguments" });
    const { limits } = this.call.channel;
    const input = await checkInput(this.tool, toValue(args, limits));
    if (!input.ok) throw refuse(input.message);
    return { raw: toValue(args, limits), args: input.args };
  }

  /** The call as its tool describes it, and what the listener's rules say of that. */
  async #prepare({ raw, args }: Input): Promise<Ruling> {
    const { tool } = this;
    const { lists } = this.host.rules;
    if (!lists) return unruled(readPreparation(await this.#askTool(args), tool.effect));
    const { conversationId, callId } = this.call.forward;
    // Rules go by the arguments that the tool will get, unless its schema has turned those into something else.
    const info = { conversationId, callId, name: tool.name, args: [args, raw].find(isRecord) ?? {} };
    try {
      const check = await (await import("./ruled-call.js").catch(rulesUnavailable)).screen(lists, tool, info);
      const given = await this.#askTool(args);
      return await check.rule(readPreparation(given, tool.effect), supportOf(given)[NAMED_FILES]);
    } catch (thrown) {
      if (isToolError(thrown) && thrown.details.category === "rule")
        supportOf(tool)[ON_DENIED]?.("rule", args, conversationId);
      throw thrown;
    }
  }

  async #askTool(args: unknown): Promise<Preparation | undefined> {
    const { tool, host } = this;
    try {
      return await tool.prepare?.(args, this.call.context(host));
    } catch (thrown) {
      // Plan mode refuses this tool whatever its arguments, so the model is told that and not to correct the arguments.
      const refusedByMode = host.rules.modeFor(tool) === "plan" && tool.effect !== "read" && !tool.sometimesReads;
      throw refusedByMode ? denied("trust_mode", planRefusal(tool.name, tool.effect)) : thrown;
    }
  }

  #nobodyToAsk({ args }: Input): ToolError {
    supportOf(this.tool)[ON_DENIED]?.("no_approver", args, this.call.forward.conversationId);
    return denied("no_approver", DENIALS.no_approver());
  }

  #verdict({ raw }: Input, ruling: Ruling): "run" | "ask" {
    const verdict = this.host.rules.verdict(this.tool, raw, ruling);
    if (verdict === "refuse") throw denied("trust_mode", planRefusal(this.tool.name, ruling.prepared.effect));
    return verdict;
  }
}

/** Calls the application's `approve`. An exception or a malformed answer counts as a denial. */
export async function askPerson(call: OpenCall, approve: Approve, request: ApprovalRequest): Promise<Decision> {
  checkNotStopped(call);
  const { signal } = call;
  let decision: Decision | undefined;
  try {
    // A prompt that ignores its signal must not keep the call in the ledger.
    const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    decision = readAnswer(toValue(await Promise.race([approve(request, { signal }), stopped]), call.channel.limits));
  } catch {
    // The error comes from the application's code, so the model is not shown it.
  }
  checkNotStopped(call);
  if (!decision) throw denied("approver_failed", DENIALS.approver_failed());
  if (decision.decision === "deny" || request.offersAllEdits) return decision;
  // An older server, which never makes that offer, takes an answer with this key for malformed.
  const { allEdits: _, ...offered } = decision;
  return offered;
}

export function checkNotStopped(call: OpenCall): void {
  if (call.stopped) throw new ToolError("The call was cancelled before it started.", { code: "cancelled", ran: "no" });
}
