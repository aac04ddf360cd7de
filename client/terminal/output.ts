import type { Writable } from "node:stream";

/** A terminal's output, such as `process.stdout`. */
export type TerminalOutput = Writable & { isTTY?: boolean; columns?: number; rows?: number; hasColors?(): boolean };

export const STYLES = { bold: 1, red: 31, green: 32, yellow: 33, cyan: 36, gray: 90 };
export type Style = keyof typeof STYLES;
