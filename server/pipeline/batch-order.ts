import type { Outcome } from "../../protocol/outcome.js";
import { mayOverlap } from "./policy/paths.js";

/** What a call touches: it only reads, it writes these paths, or it may do anything. */
export type Footprint = "read" | readonly string[] | "barrier";

function conflict(a: Footprint, b: Footprint): boolean {
  if (typeof a === "string" || typeof b === "string") return a !== "read" || b !== "read";
  return a.some((x) => b.some((y) => mayOverlap(x, y)));
}

/** A call's place in its batch. */
export class Place {
  /** Until it is known, later calls cannot tell whether they may overlap it, so they wait. */
  footprint: Footprint | undefined;
  writes = true;
  holdsSlot = false;
  done = false;
  /** What it is waiting for, and how to wake it. */
  waiting: { ready(): boolean; wake(): void } | undefined;

  constructor(
    readonly order: BatchOrder,
    readonly position: number,
  ) {}

  /** Nothing if `ready` holds already, so that a call with nobody in its way goes on at once. */
  when(ready: () => boolean): Promise<void> | undefined {
    if (ready()) return undefined;
    return new Promise((wake) => {
      this.waiting = { ready, wake };
    });
  }

  /** A call that waits for a person holds no slot. */
  releaseSlot(): void {
    this.order.releaseSlot(this);
  }
}

/**
 * Lets a batch's calls overlap only where that equals running them in order. Calls go through a door one at a time,
 * in order, each when nothing in its way is still open.
 */
export class BatchOrder {
  readonly #places: Place[] = [];
  /** Through the door and not finished. */
  readonly #open = new Set<Place>();
  /** The position of the call at the door. */
  #door = 0;
  #slots: number;
  /** The first write whose end is not known: it may still be running. */
  #unknownAt = Infinity;

  constructor(concurrency: number) {
    this.#slots = concurrency;
  }

  add(): Place {
    const place = new Place(this, this.#places.length);
    this.#places.push(place);
    return place;
  }

  /** Whether it is the call's turn, and every barrier before it has finished: those may change what tools there are. */
  atDoor(place: Place): boolean {
    return place.position === this.#door && [...this.#open].every((open) => open.footprint !== "barrier");
  }

  /** Whether the earlier calls that it could disturb have finished. */
  isClear(place: Place, footprint: Footprint): boolean {
    for (const open of this.#open) {
      if (open === place || !conflict(open.footprint ?? "barrier", footprint)) continue;
      // A later call is in the way only of one whose arguments were edited, and only while it runs.
      if (open.position < place.position || open.holdsSlot) return false;
    }
    return true;
  }

  takeSlot(place: Place): boolean {
    if (place.holdsSlot) return true;
    if (this.#slots === 0) return false;
    this.#slots--;
    place.holdsSlot = true;
    return true;
  }

  releaseSlot(place: Place): void {
    if (!place.holdsSlot) return;
    place.holdsSlot = false;
    this.#slots++;
    this.#wake();
  }

  enter(place: Place, footprint: Footprint): void {
    place.footprint = footprint;
    this.#open.add(place);
    this.#advance();
  }

  /** Whether an earlier write may still be running. */
  followsUnknownWrite(place: Place): boolean {
    return this.#unknownAt < place.position;
  }

  finish(place: Place, outcome: Outcome): void {
    if (place.writes && outcome.error?.ran === "maybe") this.#unknownAt = Math.min(this.#unknownAt, place.position);
    place.done = true;
    place.waiting = undefined;
    this.#open.delete(place);
    this.releaseSlot(place);
    this.#advance();
  }

  #advance(): void {
    for (let next = this.#places[this.#door]; next && (next.done || next.footprint); )
      next = this.#places[++this.#door];
    this.#wake();
  }

  #wake(): void {
    for (const place of [...this.#open, this.#places[this.#door]]) {
      const waiting = place?.waiting;
      if (!place || !waiting?.ready()) continue;
      place.waiting = undefined;
      waiting.wake();
    }
  }
}
