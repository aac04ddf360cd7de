import type { Prepared } from "../../../base/approval.js";
import type { Effect, Sensitivity } from "../../../protocol/tool.js";
import { worstEffect } from "../../../protocol/trust.js";
import type { Call } from "../../hook/call.js";
import { infoOf } from "../call-info.js";
import type { PipelineContext } from "../context.js";
import { deny } from "../offer.js";
import type { Stage } from "../stage.js";
import { readTaint, tracksTaint } from "../taint.js";
import { decide, type Facts, groundsFor, type Layer, overruled, type Ruling } from "./decide.js";

/** The policies on one call, as they stand at this moment. */
export class Judge {
  readonly #layers: readonly Layer[];
  readonly #floor: Effect;
  #taint: Sensitivity = "public";

  constructor(
    private readonly context: PipelineContext,
    private readonly call: Call,
  ) {
    const { settings } = context;
    this.#layers = settings.layers(call.conversation.id, call.scope);
    this.#floor = overruled(this.#layers, call.tool.spec, settings.fits).floor;
  }

  /** A judge that also knows the conversation's taint, where that matters. */
  static async informed(context: PipelineContext, call: Call): Promise<Judge> {
    const judge = new Judge(context, call);
    if (call.spec.outbound && tracksTaint(judge.#layers))
      judge.#taint = await readTaint(context.store, call.conversation.id);
    return judge;
  }

  /** What is assumed of a call that has not been prepared. */
  get usual(): Prepared {
    return { effect: worstEffect(this.call.spec.effect, this.#floor) };
  }

  /** The executor's word, as far as it is believed. */
  believed(prepared: Prepared): Prepared {
    const least = this.call.spec.prepares ? this.#floor : this.usual.effect;
    return { ...prepared, effect: worstEffect(prepared.effect, least) };
  }

  rule(prepared: Prepared): Ruling {
    return decide(this.#layers, this.#facts(prepared), this.context.settings.fits);
  }

  grounds(prepared: Prepared): string[] {
    return groundsFor(this.#layers, this.#facts(prepared), this.context.settings.fits);
  }

  #facts(prepared: Prepared): Facts {
    return { call: infoOf(this.call), prepared, taint: this.#taint };
  }

  /** The ruling on the most harmless call that this could turn out to be. */
  get best(): Ruling {
    return this.rule(this.call.spec.prepares ? { effect: this.#floor } : this.usual);
  }

  /** And on the least. */
  get worst(): Ruling {
    return this.rule(this.call.spec.prepares ? { effect: "destructive", caution: "unknown" } : this.usual);
  }
}

/** Denies what the policies deny whatever the call's effect, before it costs a round trip or counts against a guard. */
export function denyEarly(context: PipelineContext): Stage {
  return (call, next) => {
    if (context.settings.isPlain(call.conversation.id, call.scope)) return next(call);
    const { best } = new Judge(context, call);
    return best.verdict === "deny" ? deny(context, call, best) : next(call);
  };
}
