/** How much work a schema may cause. */
export interface WorkLimits {
  /** A step is about the cost of trying one subschema on one value. */
  readonly steps: number;
  /** How many subschemas may be entered and not yet left. */
  readonly nesting: number;
}

/**
 * For a schema that a client sent. The steps take some tens of milliseconds. The nesting allows four subschemas for
 * each level of the deepest arguments, and is far less than the stack holds.
 */
export const UNTRUSTED: WorkLimits = { steps: 1_000_000, nesting: 512 };

/** Thrown to abandon work that would stall the event loop or overflow the stack. */
export class TooMuchWork extends Error {}

/** Counts the work done for a schema, and throws past its limits. Every loop and every recursion must be counted. */
export class WorkMeter {
  private steps = 0;
  private nesting = 0;

  constructor(private readonly limits = UNTRUSTED) {}

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > this.limits.steps) throw new TooMuchWork(`it takes more than ${this.limits.steps} steps`);
  }

  enter(): void {
    this.spend(1);
    const { nesting } = this.limits;
    if (++this.nesting > nesting) throw new TooMuchWork(`it is circular, or nests more than ${nesting} deep`);
  }

  leave(): void {
    this.nesting--;
  }

  /**
   * An object's keys, counted as work. V8 sorts a hash table to list a large object's keys, so each of those counts
   * more.
   */
  keysOf(object: object): string[] {
    const keys = Object.keys(object);
    this.spend(keys.length > 100 ? keys.length * 4 : keys.length);
    return keys;
  }

  /** Counts the work of reading a whole value. */
  spendOn(value: unknown): void {
    this.enter();
    if (typeof value === "string") this.spend(value.length >> 2);
    else if (ArrayBuffer.isView(value)) this.spend(value.byteLength);
    else if (Array.isArray(value)) for (const item of value) this.spendOn(item);
    else if (typeof value === "object" && value !== null) {
      for (const key of this.keysOf(value)) {
        this.spend(8 + (key.length >> 2));
        this.spendOn((value as Record<string, unknown>)[key]);
      }
    }
    this.spend(3);
    this.leave();
  }
}
