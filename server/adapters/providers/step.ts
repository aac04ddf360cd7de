import type { Outcome } from "../../../protocol/outcome.js";
import type { Batch } from "../../batch.js";
import type { DispatchOptions, ToolCall } from "../../hook/call.js";
import { onAbort } from "../../hook/signals.js";

/** The SDK never says that it will not execute a call, as when it holds one for its own approval. */
const ORDER_WAIT_MS = 2000;

interface Announced {
  call: ToolCall;
  /** Set once the SDK has executed it. */
  start?(): void;
}

/**
 * The calls of one AI SDK step, as a batch. The SDK announces them in the model's order, but awaits the
 * application's callbacks before it executes each, so they can come here in another.
 */
export class Step {
  readonly #line: Announced[] = [];
  #executed = 0;
  #settled = 0;

  constructor(private readonly batch: Batch) {}

  /** It has run calls and none is open, so a further announcement belongs to another step. */
  get isOver(): boolean {
    return this.#executed > 0 && this.#settled === this.#executed;
  }

  announce(call: ToolCall): void {
    this.#line.push({ call });
  }

  async execute(call: ToolCall, own: Pick<DispatchOptions, "onProgress" | "signal">): Promise<Outcome> {
    this.#executed++;
    const place = this.#line.find(({ call: { id, args }, start }) => !start && id === call.id && args === call.args);
    const outcome = await (place
      ? this.#inTurn(place, own.signal, () => this.batch.add(call, own))
      : this.batch.add(call, own));
    this.#settled++;
    return outcome;
  }

  #inTurn(place: Announced, signal: AbortSignal | undefined, add: () => Promise<Outcome>): Promise<Outcome> {
    return new Promise((resolve) => {
      const stopWaiting = (): void => this.#advance(this.#line.indexOf(place));
      const timer = setTimeout(stopWaiting, ORDER_WAIT_MS);
      const release = signal && !signal.aborted ? onAbort(signal, stopWaiting) : undefined;
      place.start = () => {
        clearTimeout(timer);
        release?.();
        resolve(add());
      };
      if (signal?.aborted) stopWaiting();
      else this.#advance(0);
    });
  }

  /** Gives up on those of the first `count` that have not come, and starts all that nothing now holds up. */
  #advance(count: number): void {
    for (let left = count; left > 0 || this.#line[0]?.start; left--) this.#line.shift()?.start?.();
  }
}
