// A browser is spared the code of the fast paths. `undefined` leaves a message to the general path.
import type * as Hot from "./hot-paths.js";

// These two need Node's `Buffer`.
export const readHot: typeof Hot.readHot = () => undefined;
export const writeHot: typeof Hot.writeHot = () => undefined;

// Rewriting pays on a server, which needs a large result as JSON text. A client needs only the value.
export const msgpackToJson: typeof Hot.msgpackToJson = () => undefined;
