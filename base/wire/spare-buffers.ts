/**
 * Smaller buffers are cheap to allocate. Larger buffers count as memory pressure, and bring on major garbage
 * collections.
 */
export const WORTH_REUSING_BYTES = 16 * 1024;
const MAX_SPARES_OF_A_SIZE = 4;

/**
 * The pool of free buffers, indexed by log2 of their size. They are held weakly, so that an idle process frees them.
 */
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
