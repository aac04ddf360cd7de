import { appendFileSync } from "node:fs";
import { defineTool } from "toolferry/client";
import { z } from "zod";

/** A tool with a side effect: it adds its `id` to the file `runs`. With `hang` it never returns, and `size` pads its result. */
export function markTool(runs: string, hooks: { prepare?(): void; run?(): void } = {}) {
  return defineTool({
    name: "mark",
    description: "Leaves a mark.",
    input: z.object({ id: z.string(), hang: z.boolean().optional(), size: z.number().optional() }),
    prepare() {
      hooks.prepare?.();
      return {};
    },
    run({ id, hang, size = 0 }) {
      appendFileSync(runs, `${id}\n`);
      hooks.run?.();
      return hang ? new Promise(() => {}) : `marked ${id}${"!".repeat(size)}`;
    },
  });
}
