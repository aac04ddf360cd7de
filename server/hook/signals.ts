const watched = new WeakMap<AbortSignal, { handlers: Set<() => void>; fire(): void }>();

/**
 * Calls `handler` when `signal` aborts, until the function that this returns is called. All handlers of a signal
 * share one event listener: a turn's calls share a signal, and Node warns at eleven listeners and is slow to add more.
 */
export function onAbort(signal: AbortSignal, handler: () => void): () => void {
  let entry = watched.get(signal);
  if (!entry) {
    const handlers = new Set<() => void>();
    const fire = (): void => {
      for (const each of handlers) each();
    };
    entry = { handlers, fire };
    watched.set(signal, entry);
    signal.addEventListener("abort", fire);
  }
  const { handlers, fire } = entry;
  handlers.add(handler);
  return () => {
    if (!handlers.delete(handler) || handlers.size > 0) return;
    signal.removeEventListener("abort", fire);
    watched.delete(signal);
  };
}
