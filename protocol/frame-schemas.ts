import type * as z from "zod/mini";
import { clientShapes, serverShapes } from "./frame-shapes.js";
import { zodOfEach } from "./shape.js";
import { zod } from "./zod.js";

/** The zod schema of each frame that a client sends, by type. */
export const clientFrames = /* @__PURE__ */ zodOfEach(clientShapes, zod);

/** The zod schema of each frame that a server sends, by type. */
export const serverFrames = /* @__PURE__ */ zodOfEach(serverShapes, zod);

type FramesOf<Schemas> = { [Type in keyof Schemas]: z.output<Schemas[Type]> };

/** A frame that a client sends; give a type to pick one. */
export type ClientFrame<Type extends keyof typeof clientFrames = keyof typeof clientFrames> = FramesOf<
  typeof clientFrames
>[Type];

/** A frame that a server sends; give a type to pick one. */
export type ServerFrame<Type extends keyof typeof serverFrames = keyof typeof serverFrames> = FramesOf<
  typeof serverFrames
>[Type];
