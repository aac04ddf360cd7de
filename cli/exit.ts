/** The exit codes of every command. */
export const EXIT = { ok: 0, failed: 1, usage: 2, forced: 130 } as const;

/** What `call` exits with when its call fails, by whether the tool ran. */
export const EXIT_BY_RAN = { no: 3, yes: 4, maybe: 5 } as const;
