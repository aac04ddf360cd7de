const holds = new WeakMap<AbortSignal, number>();

/** Keeps a device in the conversation of this listener until `work`, such as a background task, has ended. */
export function holdListener(listenerSignal: AbortSignal, work: Promise<unknown>): void {
  const count = (by: number): void => void holds.set(listenerSignal, (holds.get(listenerSignal) ?? 0) + by);
  const release = (): void => count(-1);
  count(1);
  work.then(release, release);
}

export const isHeld = (listenerSignal: AbortSignal): boolean => (holds.get(listenerSignal) ?? 0) > 0;
