type LogMethod = (fields: object, message: string) => void;

/** A pino logger, or anything with its four methods. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

const ignore = (): void => {};
const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Checks the `logger` option. A logger that lacks a method would throw in the middle of a call. */
export function readLogger(given: Logger = silentLogger): Logger {
  const levels = ["debug", "info", "warn", "error"] as const;
  if (levels.every((level) => typeof given?.[level] === "function")) return given;
  throw new TypeError(`logger must be a pino logger, or have the methods ${levels.join(", ")}.`);
}

/**
 * What may be logged of an error from the application's code: its kind and where it was thrown.
 * Its message may quote tokens, arguments or results.
 */
export function errorFields(error: unknown): object {
  if (!(error instanceof Error)) return { errorType: typeof error };
  const frames = error.stack?.replace(error.message, "").split("\n");
  return { errorType: error.name, stack: frames?.filter((line) => /^\s+at /.test(line)).join("\n") };
}
