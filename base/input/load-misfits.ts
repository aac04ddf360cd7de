// In a browser bundle, the `browser` field of package.json puts load-misfits.browser.ts in the place of this file.
import { coerce, explain, wordedLines } from "./misfits.js";
import type { Eventually } from "./result.js";

export type Misfits = typeof import("./misfits.js");

/** Outside a browser nothing is loaded late, so a test on a fake clock never waits for a file. */
export const loadMisfits = (): Eventually<Misfits | undefined> => ({ coerce, explain, wordedLines });
