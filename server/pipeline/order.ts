import type { Failure, Outcome } from "../../protocol/outcome.js";
import type { ToolSpec } from "../../protocol/tool.js";
import { isRecord } from "../../protocol/value.js";
import type { Call } from "../hook/call.js";
import { fail } from "../hook/outcomes.js";
import type { Run } from "../hook/pending.js";
import { type Footprint, Place } from "./batch-order.js";
import type { PipelineContext } from "./context.js";
import { offeredTools, type Viewpoint } from "./offer.js";
import { normalPath } from "./policy/paths.js";
import type { Stage } from "./stage.js";
import { tracksTaint } from "./taint.js";

/** A batch stage: it holds a call until `step` is ready. Calls outside a batch pass straight through. */
function step(
  ready: (call: Call, place: Place) => () => boolean,
  passed?: (call: Call, place: Place) => Failure | undefined,
): Stage {
  const hold = (call: Call, next: Run, place: Place): Outcome | Promise<Outcome> => {
    const go: Run = () => passed?.(call, place) ?? next(call);
    const turn = place.when(ready(call, place));
    if (!turn) return go(call);
    return call.wait(turn).then((waited): Outcome | Promise<Outcome> => ("ok" in waited ? waited : go(call)));
  };
  return (call, next) => (call.place instanceof Place ? hold(call, next, call.place) : next(call));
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

/** A reader that prepares may find that a call of it writes. */
const alwaysReads = ({ effect, prepares }: ToolSpec): boolean => effect === "read" && !prepares;

/** Whether a call that has ended was a write that may still be running. */
export function isUnknownWrite(context: PipelineContext, view: Viewpoint, { run }: Place, outcome: Outcome): boolean {
  // The call itself is asked, since a hook may have put another outcome in place of its own.
  if (run) return run.writes && run.call.ran === "maybe";
  if (outcome.error?.ran !== "maybe") return false;
  const name = context.settings.canonical(outcome.name);
  try {
    return !offeredTools(context, { ...view, includeDeferred: true }).some(
      (tool) => tool.name === name && alwaysReads(tool),
    );
  } catch {
    // The application's policy function or filter failed, so nothing is known of the tool.
    return true;
  }
}

function unlessAfterUnknownWrite(call: Call, place: Place): Failure | undefined {
  const effect = call.terms?.effect;
  place.run = { call, writes: effect ? effect !== "read" : !alwaysReads(call.spec) };
  if (!place.run.writes || !place.order.followsUnknownWrite(place)) return undefined;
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
    const { order } = place;
    return () => {
      if ((needsSlot && !order.hasSlotFor(place)) || !order.isClear(place, footprint)) return false;
      if (needsSlot) order.takeSlot(place);
      return true;
    };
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
        return call.spec.sometimesReads || call.spec.effect === "read"
          ? undefined
          : unlessAfterUnknownWrite(call, place);
      },
    ),
    // After any approval, for which the slot was given up and the paths may have been edited.
    awaitSlot: step((call, place) => {
      const footprint = footprintOf(context, call);
      const same = JSON.stringify(footprint) === JSON.stringify(place.footprint);
      // An earlier call may have been edited onto its paths meanwhile.
      if (same && place.holdsSlot && place.order.isClear(place, footprint)) return () => true;
      if (!same) place.order.enter(place, footprint);
      place.releaseSlot();
      return clear(call, place, true);
    }, unlessAfterUnknownWrite),
  };
}
