import { EXIT } from "./exit.js";

/** Fires on Ctrl-C, SIGTERM or a closed terminal, so that a command can clean up. A second Ctrl-C exits at once. */
export function stopOnSignals(): AbortController {
  const stop = new AbortController();
  process.on("SIGINT", () => (stop.signal.aborted ? process.exit(EXIT.forced) : stop.abort()));
  for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort());
  // An error on stdout means that its reader has gone, as after `| head`.
  process.stdout.on("error", () => stop.abort());
  return stop;
}
