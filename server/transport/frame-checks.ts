import { compile, validate, type ZodMiniType } from "zod/mini";
import type { FrameCheck } from "../../base/wire/inbox.js";
import { clientShapes } from "../../protocol/frame-shapes.js";
import type { Shape } from "../../protocol/shape.js";
import { zod } from "../../protocol/zod.js";

/** The check of each frame that a client sends, by type. */
export const FRAME_CHECKS = new Map(Object.entries(clientShapes).map(([type, shape]) => [type, checkOf(shape)]));

/** zod's compiled code is the quickest check. It is compiled for the first frame of its type, and not on import. */
function checkOf(shape: Shape): FrameCheck {
  let schema: ZodMiniType | undefined;
  return {
    shape,
    passes(frame) {
      schema ??= compileIfAllowed(shape.toZod(zod));
      return validate(schema, frame);
    },
  };
}

/** Generated checks are several times faster, but a process may forbid generating code. */
function compileIfAllowed<Schema extends Parameters<typeof compile>[0]>(schema: Schema): Schema {
  try {
    return compile(schema);
  } catch {
    return schema;
  }
}
