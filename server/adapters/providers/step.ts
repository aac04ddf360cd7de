import type { Outcome } from "../../../protocol/outcome.js";
import type { Batch } from "../../batch.js";
import type { DispatchOptions, ToolCall } from "../../hook/call.js";
import { onAbort } from "../../hook/signals.js";

/**
 * How long a call waits for the calls announced before it. The SDK gives no sign when it will not execute a call, as
 * when it holds one for its own approval.
 */
const ORDER_WAIT_MS = 2000;

interface Announced {
  call: ToolCall;
  /** Adds the call to the batch. Set once the SDK has called `execute` for it. */
  start?(): void;
}

/**
 * The calls of one AI SDK step, as a batch. The SDK announces calls in the model's order, but awaits the application's
 * callbacks before it executes each, so `execute` may be called in another order.
 */
export class Step {
  readonly #queue: Announced[] = [];
  #executed = 0;
  #settled = 0;

  constructor(private readonly batch: Batch) {}

  /** Whether the step has run calls and all have ended, so that the next announced call belongs to a new step. */
  get isOver(): boolean {
    return this.#executed > 0 && this.#settled === this.#executed;
  }

  announce(call: ToolCall): void {
    this.#queue.push({ call });
  }

  async execute(call: ToolCall, own: Pick<DispatchOptions, "onProgress" | "signal">): Promise<Outcome> {
    this.#executed++;
    const announced = this.#queue.find(
      ({ call: { id, args }, start }) => !start && id === call.id && args === call.args,
    );
    const outcome = await (announced
      ? this.#inTurn(announced, own.signal, () => this.batch.add(call, own))
      : this.batch.add(call, own));
    this.#settled++;
    return outcome;
  }

  #inTurn(announced: Announced, signal: AbortSignal | undefined, add: () => Promise<Outcome>): Promise<Outcome> {
    return new Promise((resolve) => {
      const stopWaiting = (): void => this.#advance(this.#queue.indexOf(announced));
      const timer = setTimeout(stopWaiting, ORDER_WAIT_MS);
      const release = signal && !signal.aborted ? onAbort(signal, stopWaiting) : undefined;
      announced.start = () => {
        clearTimeout(timer);
        release?.();
        resolve(add());
      };
      if (signal?.aborted) stopWaiting();
      else this.#advance(0);
    });
  }

  /**
   * Takes the first `count` calls off the queue, skipping any that the SDK has not executed, then starts every call
   * that no longer waits for an earlier one.
   */
  #advance(count: number): void {
    for (let left = count; left > 0 || this.#queue[0]?.start; left--) this.#queue.shift()?.start?.();
  }
}
