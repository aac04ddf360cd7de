import type { Frame } from "../../protocol/frames.js";
import { WaitingFrames } from "./overtaking.js";

/** How far behind a large frame the queue is searched for frames that may overtake it. */
const MAX_SEARCHED = 1024;

/** A frame's place in an outbox. */
export interface Queued {
  /** `undefined` once the frame has been written in full, or withdrawn. */
  frame: Frame | undefined;
  readonly size: number;
  /** When the frame was queued, if it is large enough to go in pieces. */
  readonly largeSince: number | undefined;
  next: Queued | undefined;
  withdrawn: boolean;
}

/** The frames that an outbox has yet to write, in order. */
export class FrameQueue {
  head: Queued | undefined;
  length = 0;
  #tail: Queued | undefined;

  push(queued: Queued): void {
    if (this.#tail) this.#tail.next = queued;
    else this.head = queued;
    this.#tail = queued;
    this.length++;
  }

  /** Removes `queued`, which follows `previous` or else is the head. */
  remove(queued: Queued, previous?: Queued): void {
    if (previous) previous.next = queued.next;
    else this.head = queued.next;
    if (this.#tail === queued) this.#tail = previous;
    queued.next = undefined;
    this.length--;
  }

  clear(): void {
    this.head = this.#tail = undefined;
  }

  /**
   * For a queue with a large frame at its head: moves to the front the small frames that may overtake, and returns the
   * large frames that may be sent side by side. A large frame is overtaken only if it was queued by the time `queuedBy`.
   */
  overtake(queuedBy: number): Queued[] {
    const waiting = new WaitingFrames();
    const small: Queued[] = [];
    const large: Queued[] = [];
    let previous: Queued | undefined;
    for (let queued = this.head, searched = 0; queued && searched < MAX_SEARCHED; ) {
      const { frame, largeSince, next } = queued;
      const free = frame !== undefined && !waiting.holdUp(frame);
      if (free) (largeSince === undefined ? small : large).push(queued);
      if (!frame || (free && largeSince === undefined)) this.remove(queued, previous);
      else if (largeSince !== undefined && largeSince > queuedBy) break;
      else {
        waiting.add(frame);
        previous = queued;
        searched++;
      }
      queued = next;
    }
    for (const queued of small.reverse()) {
      queued.next = this.head;
      this.head = queued;
      this.length++;
    }
    return large;
  }
}
