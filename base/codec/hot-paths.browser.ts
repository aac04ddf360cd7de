// The fast paths need Node's `Buffer`, so a browser is spared their code. `undefined` leaves a message to the general path.
import type * as Hot from "./hot-paths.js";

export const readHot: typeof Hot.readHot = () => undefined;
export const writeHot: typeof Hot.writeHot = () => undefined;
