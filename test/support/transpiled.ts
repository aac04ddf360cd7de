import { join } from "node:path";
import { inject } from "vitest";

/**
 * The JavaScript of a source file or a test's script, given by its path from the project's root, to run with plain
 * `node`. A process starts from it in a third of the time that it takes through tsx.
 */
export const transpiled = (path: string) => join(inject("transpiled"), path.replace(/\.ts$/, ".js"));
