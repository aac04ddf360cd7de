import { Queue } from "../../base/queue.js";

/** How many conversations of one client are at the store at once. More would queue ahead of other clients' calls. */
const AT_ONCE = 32;
/** What a waiting step costs besides its frame. */
const STEP_BYTES = 1024;
/** With more than this waiting, the client's socket is not read. */
const MAX_BYTES = 4 * 1024 * 1024;

interface Step {
  number: number;
  bytes: number;
  /** A rejection means that the store failed, and the step is run again. */
  run(): Promise<void> | void;
}

interface Lane {
  key: unknown;
  steps: Queue<Step>;
  /** The numbers of its steps that `afterSettled` waits for: none, once the store has failed the lane. */
  unsettled: Set<number> | undefined;
}

export interface ListenQueueOwner {
  /** The client has gone, so what waits is dropped. */
  readonly ended: boolean;
  /** Resolves when a step that has failed should be run again. */
  nextTry(): Promise<void>;
  /** The store has failed for the first time since the queue was made. */
  failed(error: unknown): void;
  emptied(): void;
}

/**
 * One client's `Listen` frames that wait for the store, and the frames behind them. Each conversation has a lane, which
 * keeps its frames in order and holds up no other lane.
 */
export class ListenQueue {
  /** How many of the client's messages wait here. */
  messages = 0;
  readonly #lanes = new Map<unknown, Lane>();
  readonly #ready = new Queue<Lane>();
  /** The unsettled steps of all lanes, oldest first. */
  readonly #unsettled = new Set<number>();
  readonly #waiting = new Queue<{ upTo: number; settled(): void }>();
  readonly #onRoom: (() => void)[] = [];
  #steps = 0;
  #bytes = 0;
  #working = 0;
  #reported = false;

  constructor(private readonly owner: ListenQueueOwner) {}

  has(key: unknown): boolean {
    return this.#lanes.has(key);
  }

  /** Runs a step after the earlier ones of its lane. `awaited` is false for a step that repeats what has failed. */
  add(key: unknown, bytes: number, run: Step["run"], awaited = true): void {
    const known = this.#lanes.get(key);
    const lane = known ?? { key, steps: new Queue<Step>(), unsettled: awaited ? new Set<number>() : undefined };
    const step = { number: ++this.#steps, bytes: bytes + STEP_BYTES, run };
    lane.steps.push(step);
    if (lane.unsettled?.add(step.number)) this.#unsettled.add(step.number);
    this.#bytes += step.bytes;
    if (known) return;
    this.#lanes.set(key, lane);
    this.#start(lane);
  }

  /** Calls `settled` when every step so far is done, or waits for a store that has failed. */
  afterSettled(settled: () => void): void {
    this.#waiting.push({ upTo: this.#steps, settled });
    this.#bytes += STEP_BYTES;
    this.#release();
  }

  /** Resolves when there is room for more steps. Returns nothing if there is already. */
  room(): Promise<void> | undefined {
    return this.#bytes > MAX_BYTES ? new Promise((resolve) => this.#onRoom.push(resolve)) : undefined;
  }

  #start(lane: Lane): void {
    this.#ready.push(lane);
    if (this.#working < AT_ONCE) void this.#work();
  }

  async #work(): Promise<void> {
    this.#working++;
    for (let lane = this.#ready.shift(); lane; lane = this.#ready.shift()) {
      try {
        await this.#drain(lane);
      } catch (error) {
        this.#postpone(lane, error);
      }
    }
    this.#working--;
  }

  async #drain(lane: Lane): Promise<void> {
    for (let step = lane.steps.first; step; step = lane.steps.first) {
      const running = this.owner.ended ? undefined : step.run();
      if (running) await running;
      lane.steps.shift();
      lane.unsettled?.delete(step.number);
      this.#unsettled.delete(step.number);
      this.#bytes -= step.bytes;
      this.#release();
    }
    this.#lanes.delete(lane.key);
    if (this.#lanes.size === 0) this.owner.emptied();
  }

  #postpone(lane: Lane, error: unknown): void {
    if (!this.#reported && !this.owner.ended) this.owner.failed(error);
    this.#reported = true;
    for (const number of lane.unsettled ?? []) this.#unsettled.delete(number);
    lane.unsettled = undefined;
    this.#release();
    void this.owner.nextTry().then(() => this.#start(lane));
  }

  #release(): void {
    const [oldest = Infinity] = this.#waiting.length > 0 ? this.#unsettled : [];
    while (this.#waiting.first && this.#waiting.first.upTo < oldest) {
      this.#bytes -= STEP_BYTES;
      this.#waiting.shift()?.settled();
    }
    if (this.#bytes <= MAX_BYTES) for (const resolve of this.#onRoom.splice(0)) resolve();
  }
}
