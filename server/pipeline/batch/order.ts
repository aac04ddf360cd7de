import { mayOverlap } from "../../../base/paths/normal-path.js";
import type { Ran } from "../../../protocol/outcome.js";

/** What a call touches: it only reads, it writes these paths, or it may do anything. */
export type Footprint = "read" | readonly string[] | "barrier";

/** Each open write is compared with all the others, so their number is bounded even while they wait for people. */
const MAX_OPEN_WRITES = 100;

function conflict(a: Footprint, b: Footprint): boolean {
  if (typeof a === "string" || typeof b === "string") return a !== "read" || b !== "read";
  return a.some((x) => b.some((y) => mayOverlap(x, y)));
}

/** A call's place in its batch. */
export class Place {
  /** Set when the call enters. Until then, later calls cannot tell whether they may overlap it, so they wait. */
  footprint: Footprint | undefined;
  /** The call that runs in this place. Unset if it never entered, or joined a call that another dispatch made. */
  run: { call: { ran: Ran }; writes: boolean } | undefined;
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
      if (this.footprint) this.order.returning.add(this);
    });
  }

  /** A call that waits for a person holds no slot. */
  releaseSlot(): void {
    this.order.releaseSlot(this);
  }

  /** Takes a slot even if none is free, since a server tool's handler cannot be held once a person has answered. */
  reclaimSlot(): void {
    this.order.takeSlot(this);
  }
}

/**
 * Lets a batch's calls overlap only where that equals running them in order. Calls enter one at a time, in
 * order, each when no call that conflicts with it is still open.
 */
export class BatchOrder {
  readonly #places: Place[] = [];
  /** The calls that have entered and not finished. */
  readonly #open = new Set<Place>();
  /** The open calls that may write. A read can conflict only with these. */
  readonly #openWrites = new Set<Place>();
  /** The open calls that wait to go on, as after an approval. They are woken before the next call to enter. */
  readonly returning = new Set<Place>();
  /** The position of the next call to enter. */
  #next = 0;
  #slots: number;
  /** The position of the first write whose end is not known: it may still be running. */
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
  isNext(place: Place): boolean {
    if (place.position !== this.#next || this.#openWrites.size >= MAX_OPEN_WRITES) return false;
    for (const open of this.#openWrites) if (open.footprint === "barrier") return false;
    return true;
  }

  /** Whether the earlier calls that it could disturb have finished. */
  isClear(place: Place, footprint: Footprint): boolean {
    for (const open of footprint === "read" ? this.#openWrites : this.#open) {
      if (open === place || !conflict(open.footprint ?? "barrier", footprint)) continue;
      // A later call can conflict only if this call's arguments were edited. It then blocks this call while it runs.
      if (open.position < place.position || open.holdsSlot) return false;
    }
    return true;
  }

  hasSlotFor(place: Place): boolean {
    return place.holdsSlot || this.#slots > 0;
  }

  takeSlot(place: Place): void {
    if (!place.holdsSlot) this.#slots--;
    place.holdsSlot = true;
  }

  releaseSlot(place: Place): void {
    if (!place.holdsSlot) return;
    place.holdsSlot = false;
    this.#slots++;
    this.#wake();
  }

  /** Enters a call, or changes the footprint of an open one. Either may let the next call enter. */
  enter(place: Place, footprint: Footprint): void {
    place.footprint = footprint;
    if (footprint === "read") this.#openWrites.delete(place);
    else this.#openWrites.add(place);
    this.#open.add(place);
    this.#advance();
  }

  /** Whether an earlier write may still be running. */
  followsUnknownWrite(place: Place): boolean {
    return this.#unknownAt < place.position;
  }

  finish(place: Place, unknownWrite: boolean): void {
    if (unknownWrite) this.#unknownAt = Math.min(this.#unknownAt, place.position);
    place.done = true;
    place.waiting = place.run = undefined;
    for (const set of [this.#open, this.#openWrites, this.returning]) set.delete(place);
    this.releaseSlot(place);
    this.#advance();
  }

  #advance(): void {
    for (let next = this.#places[this.#next]; next && (next.done || next.footprint); )
      next = this.#places[++this.#next];
    this.#wake();
  }

  #wake(): void {
    for (const place of this.returning) this.#wakeIfReady(place);
    this.#wakeIfReady(this.#places[this.#next]);
  }

  #wakeIfReady(place: Place | undefined): void {
    const waiting = place?.waiting;
    if (!place || !waiting?.ready()) return;
    place.waiting = undefined;
    this.returning.delete(place);
    waiting.wake();
  }
}
