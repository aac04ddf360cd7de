import { clientShapes, serverShapes } from "./frames.js";
import { zodOfEach } from "./shape.js";
import { zod } from "./zod.js";

/** The zod schema of each frame that a client sends, by type. */
export const clientFrames = /* @__PURE__ */ zodOfEach(clientShapes, zod);

/** The zod schema of each frame that a server sends, by type. */
export const serverFrames = /* @__PURE__ */ zodOfEach(serverShapes, zod);
