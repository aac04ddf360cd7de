/** The exit codes of every command. */
export const EXIT = { ok: 0, failed: 1, usage: 2, forced: 130 } as const;
