import type { Entries, Entry } from "./entries.js";

/** What becomes of one path. */
export interface Step {
  real: string;
  from: Entry;
  to: Entry;
}

export interface StepFailure {
  step: Step;
  thrown: unknown;
  /** The steps that were done and could not be taken back. */
  stuck: Step[];
}

/** Runs the steps in order, and rolls them back if one fails. */
export async function applySteps(entries: Entries, steps: readonly Step[]): Promise<StepFailure | undefined> {
  for (const [index, step] of steps.entries()) {
    try {
      await entries.change(step.real, step.from, step.to);
    } catch (thrown) {
      const stuck: Step[] = [];
      for (const done of steps.slice(0, index).reverse()) {
        await entries.change(done.real, done.to, done.from).catch(() => stuck.unshift(done));
      }
      return { step, thrown, stuck };
    }
  }
  return undefined;
}
