import * as z from "zod/mini";
import { MAX_TIMER_MS } from "./limits.js";
import { isRecord } from "./values.js";

/** From harmless to hard to undo. */
export const EFFECTS = ["read", "write", "destructive"] as const;

const flag = z.optional(z.boolean());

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
  prepares: flag,
  sometimesReads: flag,
});
