/** A step is about the cost of trying one subschema on one value, so this many take some tens of milliseconds. */
const MAX_STEPS = 1_000_000;

/** Subschemas entered and not yet left: four for each level of the deepest arguments, and far less than the stack. */
const MAX_NESTING = 512;

/** Thrown to abandon work that would stall the event loop or overflow the stack. */
export class OverBudget extends Error {}

/** Counts the work done for an untrusted schema. Every loop and every recursion pays here. */
export class Budget {
  private steps = MAX_STEPS;
  private nesting = 0;

  spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new OverBudget(`it takes more than ${MAX_STEPS} steps`);
  }

  enter(): void {
    this.spend(1);
    if (++this.nesting > MAX_NESTING) throw new OverBudget(`it is circular, or nests more than ${MAX_NESTING} deep`);
  }

  leave(): void {
    this.nesting--;
  }

  /** An object's keys. Listing those of a large one sorts a hash table, which costs more. */
  keysOf(object: object): string[] {
    const keys = Object.keys(object);
    this.spend(keys.length > 100 ? keys.length * 4 : keys.length);
    return keys;
  }

  /** Pays for reading all of a value. */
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
