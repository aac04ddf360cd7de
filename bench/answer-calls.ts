/** In a process that `startPeer` has started: answers the runner's calls of these methods. */
export function answerCalls<Methods>(methods: Methods): void {
  process.on("message", async ({ id, method, args }: { id: number; method: keyof Methods; args: unknown[] }) => {
    try {
      process.send?.({ id, result: await (methods[method] as (...given: unknown[]) => unknown)(...args) });
    } catch (error) {
      process.send?.({ id, error: String(error) });
    }
  });
  process.on("disconnect", () => process.exit());
}
