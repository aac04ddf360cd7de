import type { Failure, Outcome } from "../../protocol/outcome.js";
import { isRecord } from "../../protocol/values.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import type { Run } from "../hook/pending.js";
import { type Footprint, Place } from "./batch-order.js";
import type { PipelineContext } from "./context.js";
import { normalPath } from "./policy/paths.js";
import type { Stage } from "./stage.js";
import { tracksTaint } from "./taint.js";

/** A batch stage: it holds a call until `step` is ready. Calls outside a batch pass straight through. */
function step(
  ready: (call: Call, place: Place) => () => boolean,
  passed?: (call: Call, place: Place) => Failure | undefined,
): Stage {
  return (call, next) => {
    const { place } = call;
    if (!(place instanceof Place)) return next(call);
    const go: Run = () => passed?.(call, place) ?? next(call);
    const turn = place.when(ready(call, place));
    if (!turn) return go(call);
    return call.wait(turn).then((waited): Outcome | Promise<Outcome> => ("ok" in waited ? waited : go(call)));
  };
}

function footprintOf({ settings }: PipelineContext, call: Call): Footprint {
  const { effect, prepares, paths = [], outbound } = call.spec;
  // Whether it may run depends on what the calls before it have read.
  if (outbound && tracksTaint(settings.layers(call.conversation.id, call.scope))) return "barrier";
  if (effect === "read") return prepares ? "barrier" : "read";
  const { args } = call;
  const touched = paths
    .flatMap((name) => (isRecord(args) && Object.hasOwn(args, name) ? args[name] : null))
    .map(normalPath);
  return touched.length > 0 && touched.every((path) => path !== undefined) ? touched : "barrier";
}

function unlessAfterUnknownWrite(call: Call, place: Place): Failure | undefined {
  place.writes = (call.terms?.effect ?? call.spec.effect) !== "read";
  if (!place.writes || !place.order.followsUnknownWrite(place)) return undefined;
  const message = "It was not started, because an earlier write of this batch gave no result and may still be running.";
  return fail(call, "cancelled", message, { category: "earlier_write_unknown" });
}

/** The stages that keep a batch's order, in the order in which a call meets them. */
export function batchStages(
  context: PipelineContext,
): Record<"awaitTurn" | "awaitClear" | "enter" | "awaitSlot", Stage> {
  const clear = (call: Call, place: Place, withSlot: boolean): (() => boolean) => {
    const footprint = footprintOf(context, call);
    const needsSlot = withSlot && !call.spec.interactive;
    return () => place.order.isClear(place, footprint) && (!needsSlot || place.order.takeSlot(place));
  };
  return {
    awaitTurn: step((_, place) => () => place.order.atDoor(place)),
    // Before the hooks, so that they see what they would see if the calls ran one by one.
    awaitClear: step((call, place) => clear(call, place, false)),
    // After them, since they may have changed the paths.
    enter: step(
      (call, place) => clear(call, place, true),
      (call, place) => {
        place.order.enter(place, footprintOf(context, call));
        // A tool that sometimes reads is judged when its effect is known; nobody is asked about the others.
        return call.spec.sometimesReads ? undefined : unlessAfterUnknownWrite(call, place);
      },
    ),
    // After any approval, for which the slot was given up and the paths may have been edited.
    awaitSlot: step((call, place) => {
      const footprint = footprintOf(context, call);
      if (place.holdsSlot && String(footprint) === String(place.footprint)) return () => true;
      place.footprint = footprint;
      place.releaseSlot();
      return clear(call, place, true);
    }, unlessAfterUnknownWrite),
  };
}
