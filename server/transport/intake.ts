import { Queue } from "../../base/queue.js";
import type { Scheduler } from "./scheduler.js";
import type { Input, Tenant } from "./tenants.js";

/** With more than this unread, the socket is paused, and TCP slows the sender. */
const MAX_QUEUED = { messages: 64, bytes: 256 * 1024 };
/** The clock is read once in this many frames of a message, which is more than a toolferry client batches. */
const FRAMES_PER_CHECK = 64;

type Work = () => void;

interface Pausable {
  readonly inMemory?: boolean;
  pause(): void;
  resume(): void;
}

interface IntakeOwner {
  readonly open: boolean;
  /** Whether a large frame is arriving in pieces. The smallest message may then complete it. */
  readonly joining: boolean;
  failed(error: unknown): void;
}

/** One connection's input. It is handled in order, when the scheduler and the subject's quotas allow. */
export class Intake implements Input {
  usedMs = 0;
  queued = false;
  /** Unset until the client is welcomed. Before that it can send too little to need scheduling. */
  tenant: Tenant | undefined;
  /** The rest of the message that was decoded last. Like `#messages`, it exists only while it is not empty. */
  #frames: Queue<Work> | undefined;
  #messages: Queue<{ bytes: number; work: Work }> | undefined;
  #queuedBytes = 0;
  #framesInStep = 0;
  #held = false;
  #paused = false;

  constructor(
    private readonly socket: Pausable,
    private readonly scheduler: Scheduler,
    private readonly owner: IntakeOwner,
  ) {}

  /** Whether the server is behind with this connection. Its client's silence then says nothing. */
  get behind(): boolean {
    return this.#held || this.hasUnread;
  }

  get hasUnread(): boolean {
    return this.#frames !== undefined || this.#messages !== undefined;
  }

  get nextBytes(): number | undefined {
    if (this.#held) return undefined;
    if (this.#frames) return 0;
    const bytes = this.#messages?.first?.bytes;
    return bytes !== undefined && this.owner.joining ? Infinity : bytes;
  }

  /** Does the work for a message, now or in its turn. */
  message(bytes: number, work: Work): void {
    if (!this.behind && this.#isFree(this.owner.joining ? Infinity : bytes)) this.#run(work, bytes);
    else {
      this.#messages ??= new Queue();
      this.#messages.push({ bytes, work });
      this.#queuedBytes += bytes;
      if (this.#messages.length > MAX_QUEUED.messages || this.#queuedBytes > MAX_QUEUED.bytes) this.#pause();
    }
    this.#carryOn();
  }

  /** Whether a frame of the message that is being read may be handled now. If not, it must be given to `defer`. */
  admitFrame(): boolean {
    if (this.#held || this.#frames) return false;
    // The first frame was paid for with its message.
    if (this.#framesInStep++ === 0 || !this.tenant) return true;
    const check = this.#framesInStep % FRAMES_PER_CHECK === 0 && !this.socket.inMemory;
    if (this.tenant.frames.waitMs > 0 || (check && this.scheduler.overrun)) return false;
    this.tenant.frames.spend(1);
    return true;
  }

  /** Queues part of the work for the message that is being read. `frames` is how many frames it counts as. */
  defer(work: Work, frames: 0 | 1): void {
    if (!this.owner.open) return;
    this.#frames ??= new Queue();
    this.#frames.push(() => {
      this.tenant?.frames.spend(frames);
      work();
    });
  }

  /** Handles nothing more until `work` is done, so that frames still take effect in order. */
  hold(work: () => Promise<void>): void {
    this.#held = true;
    if (this.owner.open) this.#pause();
    const done = (): void => {
      this.#held = false;
      while (this.nextBytes !== undefined && this.#isFree(this.nextBytes)) this.#runNext();
      this.#carryOn();
    };
    work().then(done, (error) => this.owner.failed(error));
  }

  step(): void {
    this.#runNext();
    this.#carryOn();
  }

  /** Drops what is unread, and lets the socket read its peer's close frame. */
  close(): void {
    this.#frames = this.#messages = undefined;
    this.#held = false;
    this.#carryOn();
  }

  #isFree(bytes: number): boolean {
    const { tenant } = this;
    // A test's in-memory network must behave the same however busy the machine is.
    return !tenant || (tenant.waitMs === 0 && (this.socket.inMemory === true || this.scheduler.isFree(tenant, bytes)));
  }

  #runNext(): void {
    const frame = this.#frames?.shift();
    if (this.#frames?.length === 0) this.#frames = undefined;
    if (frame) return this.#run(frame, undefined);
    const message = this.#messages?.shift();
    if (this.#messages?.length === 0) this.#messages = undefined;
    if (!message) return;
    this.#queuedBytes -= message.bytes;
    this.#run(message.work, message.bytes);
  }

  #run(work: Work, messageBytes: number | undefined): void {
    const { tenant, scheduler } = this;
    if (messageBytes !== undefined) {
      tenant?.bytes.spend(messageBytes);
      tenant?.frames.spend(1);
    }
    this.#framesInStep = 0;
    const timed = tenant && !this.socket.inMemory;
    if (timed) scheduler.begin();
    try {
      work();
    } catch (error) {
      this.owner.failed(error);
    }
    if (timed) scheduler.end(tenant, this);
  }

  /** Asks for a turn if there is more to handle, and otherwise reads on. */
  #carryOn(): void {
    if (this.#held) return;
    if (this.hasUnread && this.tenant) this.scheduler.add(this.tenant, this);
    else if (this.#paused) {
      this.#paused = false;
      this.socket.resume();
    }
  }

  #pause(): void {
    if (!this.#paused) this.socket.pause();
    this.#paused = true;
  }
}
