/** Below this, allocating is cheap. Above it a buffer counts as memory pressure, and brings on major collections. */
export const WORTH_REUSING_BYTES = 16 * 1024;
const MAX_SPARES_OF_A_SIZE = 4;

/** By the power of two that is their size. Held weakly, so that an idle process gives them back. */
const spares: WeakRef<Uint8Array>[][] = [];

/** A buffer of at least `bytes`, which may hold an earlier message. */
export function borrow(bytes: number): Uint8Array {
  const power = Math.ceil(Math.log2(bytes));
  return spares[power]?.pop()?.deref() ?? new Uint8Array(2 ** power);
}

export function giveBack(buffer: Uint8Array): void {
  const power = Math.log2(buffer.length);
  spares[power] ??= [];
  if (spares[power].length < MAX_SPARES_OF_A_SIZE) spares[power].push(new WeakRef(buffer));
}
