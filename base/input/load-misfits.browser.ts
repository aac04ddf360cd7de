// The server coerces and refuses arguments before a client sees them, so few pages ever need this code.
import type * as Loader from "./load-misfits.js";

let loaded: Loader.Misfits | undefined;

/** Loads the code on first use. Gives `undefined` if it cannot be loaded. */
export const loadMisfits: typeof Loader.loadMisfits = () =>
  loaded ??
  import("./misfits.js").then(
    (misfits) => (loaded = misfits),
    () => undefined,
  );
