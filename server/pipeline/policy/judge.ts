import type { Prepared } from "../../../base/approval.js";
import type { CommandPart, Effect, Sensitivity } from "../../../protocol/tool.js";
import { EFFECTS, worstEffect } from "../../../protocol/trust.js";
import type { Call } from "../../hook/call.js";
import type { Store } from "../../store/store.js";
import type { Audit } from "../audit.js";
import { infoOf } from "../call-info.js";
import type { Settings } from "../settings.js";
import type { Stage } from "../stage.js";
import { decide, type Facts, groundsFor, type Layer, overruled, type Ruling, unallowed } from "./decide.js";
import { readTaint, tracksTaint } from "./taint.js";

/** What each call's command line was last said to do. It holds until a person edits the arguments. */
const describedParts = new WeakMap<Call, { args: unknown; parts: CommandPart[]; command: string | undefined }>();

/** The policies on one call, as they stood when they were read. */
export class Judge {
  readonly layers: readonly Layer[];
  /** The call's `waitCount` when the policies were read. */
  readonly readAt: number;
  /** The least effect that the policies take any call of this tool to have. */
  readonly #floor: Effect;
  #taint: Sensitivity = "public";
  #usualRuling: Ruling | undefined;

  constructor(
    private readonly settings: Settings,
    readonly call: Call,
  ) {
    this.layers = settings.layers(call.conversation.id, call.agent);
    this.readAt = call.waitCount;
    this.#floor = overruled(this.layers, call.tool.spec, settings.fits).floor;
  }

  /** Whether the rulings depend on the conversation's taint. */
  get needsTaint(): boolean {
    return this.call.spec.outbound === true && tracksTaint(this.layers);
  }

  learnTaint(taint: Sensitivity): void {
    this.#taint = taint;
    this.#usualRuling = undefined;
  }

  /** The executor's description of the call, with its effect raised to what the policies insist on. */
  believed(prepared: Prepared): Prepared {
    const least = this.call.spec.prepares ? this.#floor : this.#usualEffect;
    const raised = <Described extends { effect: Effect }>(described: Described): Described => ({
      ...described,
      effect: worstEffect(described.effect, least),
    });
    const parts = prepared.parts?.map(raised);
    if (parts) describedParts.set(this.call, { args: this.call.args, parts, command: prepared.command });
    return { ...raised(prepared), ...(parts && { parts }) };
  }

  rule(prepared: Prepared): Ruling {
    return decide(this.layers, this.#facts(prepared), this.settings.fits);
  }

  grounds(prepared: Prepared): string[] {
    return groundsFor(this.layers, this.#facts(prepared), this.settings.fits);
  }

  unallowed(prepared: Prepared): Prepared {
    return unallowed(this.layers, this.#facts(prepared), this.settings.fits);
  }

  /** The ruling if the call turns out as harmless as a call of its tool can be. */
  get best(): Ruling {
    return this.call.spec.prepares ? this.rule({ effect: this.#floor, parts: [] }) : this.#ruleOnUsual();
  }

  /** The ruling if the call turns out as harmful as a call of its tool can be. */
  get worst(): Ruling {
    if (!this.call.spec.prepares) return this.#ruleOnUsual();
    const unsandboxed = (this.call.args as Record<string, unknown>).unsandboxed === true;
    return this.rule({ effect: "destructive", caution: "unknown", unsandboxed });
  }

  /** For a tool that prepares: the worst effect that is allowed outright, if a call of the tool may have so little. */
  get mostAllowed(): Effect | undefined {
    const { prepares, sometimesReads, effect: usual } = this.call.spec;
    if (!prepares) return undefined;
    const least = worstEffect(this.#floor, sometimesReads || usual === "read" ? "read" : "write");
    const possible = EFFECTS.slice(EFFECTS.indexOf(least));
    return possible.findLast((effect) => this.rule({ effect }).verdict === "allow");
  }

  /** The effect of every call of a tool that does not prepare. */
  get #usualEffect(): Effect {
    return worstEffect(this.call.spec.effect, this.#floor);
  }

  #ruleOnUsual(): Ruling {
    this.#usualRuling ??= this.rule({ effect: this.#usualEffect });
    return this.#usualRuling;
  }

  #facts(prepared: Prepared): Facts {
    const { call } = this;
    const args = call.args as Record<string, unknown>;
    const described = prepared.parts ? undefined : describedParts.get(call);
    const { parts, command } = described?.args === args ? described : prepared;
    return {
      call: { args, parts, command, tool: call.spec, info: () => infoOf(call) },
      prepared,
      taint: this.#taint,
    };
  }
}

/** Gives the stages one reading of the policies for each call, and a new reading once the call has waited. */
export class Judges {
  /** One is enough, since a call goes through its checks without yielding unless it waits. */
  #latest: Judge | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly store: Store,
  ) {}

  /** False if no policy or filter is set for the call, which then needs no judge. */
  applyTo(call: Call): boolean {
    return !this.settings.isPlain(call.conversation.id, call.agent);
  }

  of(call: Call): Judge {
    if (this.#latest?.call !== call || this.#latest.readAt !== call.waitCount)
      this.#latest = new Judge(this.settings, call);
    return this.#latest;
  }

  /** The call's judge, which also knows the conversation's taint where that matters. */
  informed(call: Call): Judge | Promise<Judge> {
    const judge = this.of(call);
    if (!judge.needsTaint) return judge;
    return readTaint(this.store, call.conversation.id).then((taint) => {
      judge.learnTaint(taint);
      return judge;
    });
  }

  /** Drops the reading, after a wait for a client or a person, which `call.waitCount` does not count. */
  expire(call: Call): void {
    if (this.#latest?.call === call) this.#latest = undefined;
  }

  tracksTaint(call: Call): boolean {
    return this.applyTo(call) && tracksTaint(this.of(call).layers);
  }
}

/** Denies what the policies deny whatever the call's effect, before it costs a round trip or counts against a guard. */
export function denyEarly(judges: Judges, audit: Audit): Stage {
  return (call, next) => {
    if (!judges.applyTo(call)) return next(call);
    const { best } = judges.of(call);
    return best.verdict === "deny" ? audit.deny(call, best) : next(call);
  };
}
