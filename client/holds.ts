/** For each listener, by its signal: the functions that end its background tasks. */
const holds = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Keeps a device in the conversation of this listener until `work`, such as a background task, has ended. `stop` is
 * called if a person stops everything in the conversation before then.
 */
export function holdListener(listenerSignal: AbortSignal, work: Promise<unknown>, stop: () => void): void {
  const stops = holds.get(listenerSignal) ?? new Set();
  const release = (): boolean => stops.delete(stop);
  holds.set(listenerSignal, stops.add(stop));
  work.then(release, release);
}

export const isHeld = (listenerSignal: AbortSignal): boolean => Boolean(holds.get(listenerSignal)?.size);

export function stopHeld(listenerSignal: AbortSignal | undefined): void {
  for (const stop of (listenerSignal && holds.get(listenerSignal)) ?? []) stop();
}
