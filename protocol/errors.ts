/** The error for a refused connection, listener or message. Calls never throw it: they resolve with an outcome. */
export class ToolferryError extends Error {
  override readonly name = "ToolferryError";

  constructor(
    /** The cause, for programs: `unauthorized`, `forbidden`, `limit_reached`, `closed` and so on. */
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The message of whatever was thrown, without its stack. Never throws, whatever it is given. */
export function describeThrown(thrown: unknown): string {
  try {
    if (typeof thrown === "string") return thrown || "An empty string was thrown.";
    if (typeof thrown !== "object" || thrown === null) return `${String(thrown)} was thrown.`;
    const { message, name } = thrown as Partial<Error>;
    if (typeof message === "string") return message || `${String(name ?? "An error")} was thrown with no message.`;
    return JSON.stringify(thrown, (key, value) => (key === "stack" ? undefined : value)) ?? "An object was thrown.";
  } catch {
    return "A value that cannot be described was thrown.";
  }
}
