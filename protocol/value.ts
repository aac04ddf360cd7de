/** What both codecs carry: JSON data plus bytes. */
export type Value = null | boolean | number | string | Uint8Array | Value[] | { [key: string]: Value };

/** True for a `Uint8Array` or `Buffer`, also one from another realm. */
export function isBytes(value: unknown): value is Uint8Array {
  return ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === "Uint8Array";
}

/** True for an object that is neither an array nor bytes. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);
}
