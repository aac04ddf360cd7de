import * as z from "zod/mini";
import { MAX_ID_LENGTH, MAX_TIMER_MS } from "./limits.js";
import { isRecord } from "./value.js";

/** From harmless to hard to undo. */
export const EFFECTS = ["read", "write", "destructive"] as const;

/** From least to most secret. */
export const SENSITIVITIES = ["public", "internal", "private"] as const;

const flag = z.optional(z.boolean());
const label = z.optional(z.string().check(z.maxLength(MAX_ID_LENGTH)));
const sensitivity = z.optional(z.enum(SENSITIVITIES));

/** A tool as a client declares it. */
export const toolSchema = z.object({
  name: z.string(),
  description: z.optional(z.string()),
  inputSchema: z.custom<Record<string, unknown>>(isRecord),
  effect: z.optional(z.enum(EFFECTS)),
  idempotent: flag,
  interactive: flag,
  timeoutMs: z.optional(z.number().check(z.gte(1), z.lte(MAX_TIMER_MS))),
  paths: z.optional(z.array(z.string())),
  changesFiles: z.optional(z.enum(["patch", "move"])),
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
});
