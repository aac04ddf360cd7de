import { MAX_ID_LENGTH, MAX_TIMER_MS } from "./limits.js";
import * as s from "./shape.js";
import { EFFECTS } from "./trust.js";
import { isRecord } from "./value.js";

/** From least to most secret. */
export const SENSITIVITIES = ["public", "internal", "private"] as const;

const flag = s.optional(s.boolean());
const label = s.optional(s.string(0, MAX_ID_LENGTH));
const sensitivity = s.optional(s.oneOf(SENSITIVITIES));

/** The fields of a tool as a client declares it. */
export const toolFields = {
  name: s.string(),
  description: s.optional(s.string()),
  inputSchema: s.custom<Record<string, unknown>>(isRecord),
  effect: s.optional(s.oneOf(EFFECTS)),
  idempotent: flag,
  interactive: flag,
  timeoutMs: s.optional(s.number(1, MAX_TIMER_MS)),
  paths: s.optional(s.array(s.string())),
  changesFiles: s.optional(s.oneOf(["patch", "move"])),
  prepares: flag,
  sometimesReads: flag,
  sensitivity,
  outbound: flag,
  clearance: sensitivity,
  poller: flag,
  category: label,
  source: label,
  deferred: flag,
  coerceArgs: flag,
};

export const toolShape = s.object(toolFields);
