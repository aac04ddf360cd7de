import { loosePaths } from "../../../base/paths/normal-path.js";
import { touchedPaths } from "../../../base/paths/touched-paths.js";
import type { Failure, Outcome } from "../../../protocol/outcome.js";
import type { ToolSpec } from "../../../protocol/tool.js";
import { isRecord } from "../../../protocol/value.js";
import type { Call } from "../../hook/call.js";
import { fail } from "../../hook/outcomes.js";
import type { Offer, Viewpoint } from "../offer.js";
import type { Judges } from "../policy/judge.js";
import type { Gate } from "../stage.js";
import type { Footprint, Place } from "./order.js";

/** Each path of a write is compared with each path of its neighbours, so a write to more paths runs alone. */
const MAX_COMPARED_PATHS = 100;

const places = new WeakMap<Call, Place>();

/** The call's place in its batch, if it is in one. */
export const placeOf = (call: Call): Place | undefined => places.get(call);

export function assignPlace(call: Call, place: Place): void {
  places.set(call, place);
  call.onAwaitPerson((waiting) => waiting && place.releaseSlot());
}

/** A gate that holds a call until it is ready, and then asks `passed`. Calls outside a batch go straight through. */
function holdUntil(
  ready: (call: Call, place: Place) => () => boolean,
  passed?: (call: Call, place: Place) => Failure | undefined,
): Gate {
  const hold = (call: Call, place: Place): ReturnType<Gate> => {
    const turn = place.when(ready(call, place));
    if (!turn) return passed?.(call, place);
    return call.wait(turn).then((waited) => ("ok" in waited ? waited : passed?.(call, place)));
  };
  return (call) => {
    const place = places.get(call);
    return place && hold(call, place);
  };
}

function footprintOf(judges: Judges, call: Call): Footprint {
  const { effect, prepares, outbound } = call.spec;
  // Whether an outbound call may run depends on what the calls before it have read.
  if (outbound && judges.tracksTaint(call)) return "barrier";
  if (effect === "read") return prepares ? "barrier" : "read";
  const named = touchedPaths(call.spec, isRecord(call.args) ? call.args : {});
  const touched = named.length > MAX_COMPARED_PATHS ? [] : named.flatMap(loosePaths);
  return touched.length > 0 && touched.every((path) => path !== undefined) ? touched : "barrier";
}

/** A `read` tool that prepares may find that one of its calls writes. */
const alwaysReads = ({ effect, prepares }: ToolSpec): boolean => effect === "read" && !prepares;

/** Whether a call that has ended was a write that may still be running. */
export function isUnknownWrite(offer: Offer, view: Viewpoint, { run }: Place, outcome: Outcome): boolean {
  // The call itself is asked, since a hook may have put another outcome in place of its own.
  if (run) return run.writes && run.call.ran === "maybe";
  if (outcome.error?.ran !== "maybe") return false;
  const name = offer.canonical(outcome.name);
  try {
    return !offer.tools({ ...view, includeDeferred: true }).some((tool) => tool.name === name && alwaysReads(tool));
  } catch {
    // The application's policy function or filter failed, so nothing is known of the tool.
    return true;
  }
}

function unlessAfterUnknownWrite(call: Call, place: Place): Failure | undefined {
  const described = call.authorization.kind !== "unconditional";
  place.run = { call, writes: described ? call.effect !== "read" : !alwaysReads(call.spec) };
  if (!place.run.writes || !place.order.followsUnknownWrite(place)) return undefined;
  const message = "It was not started, because an earlier write of this batch gave no result and may still be running.";
  return fail(call, "cancelled", message, { category: "earlier_write_unknown" });
}

/** The gates that keep a batch's order, in the order in which a call meets them. */
export function batchGates(judges: Judges): Record<"awaitTurn" | "awaitClear" | "enter" | "awaitSlot", Gate> {
  const clear = (call: Call, place: Place, withSlot: boolean): (() => boolean) => {
    const footprint = footprintOf(judges, call);
    const needsSlot = withSlot && !call.spec.interactive;
    const { order } = place;
    return () => {
      if ((needsSlot && !order.hasSlotFor(place)) || !order.isClear(place, footprint)) return false;
      if (needsSlot) order.takeSlot(place);
      return true;
    };
  };
  return {
    awaitTurn: holdUntil((_, place) => () => place.order.isNext(place)),
    // Before the hooks, so that they see what they would see if the calls ran one by one.
    awaitClear: holdUntil((call, place) => clear(call, place, false)),
    // After the hooks, since they may have changed the paths.
    enter: holdUntil(
      (call, place) => clear(call, place, true),
      (call, place) => {
        place.order.enter(place, footprintOf(judges, call));
        // A call that may only read is checked later, when its effect is known. A write is refused before anyone is asked.
        const mayRead = call.spec.sometimesReads || call.spec.effect === "read";
        return mayRead ? undefined : unlessAfterUnknownWrite(call, place);
      },
    ),
    // After any approval, during which the slot was given up and the paths may have been edited.
    awaitSlot: holdUntil((call, place) => {
      const footprint = footprintOf(judges, call);
      const same = JSON.stringify(footprint) === JSON.stringify(place.footprint);
      // A person may have edited an earlier call so that it now touches this call's paths.
      if (same && place.holdsSlot && place.order.isClear(place, footprint)) return () => true;
      if (!same) place.order.enter(place, footprint);
      place.releaseSlot();
      return clear(call, place, true);
    }, unlessAfterUnknownWrite),
  };
}
